"""Running a course: making student notebooks from lab sources, and handing them out."""
