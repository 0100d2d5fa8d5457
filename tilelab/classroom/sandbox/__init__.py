"""Running a student's code in a child process. `child` is the grader's end, `server` the other."""
