"""Running a course: releasing labs, handing them out, and grading what comes back."""
