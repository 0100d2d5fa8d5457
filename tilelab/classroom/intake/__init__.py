"""From a download to each student's code. Submissions are only ever read, and read as data."""
