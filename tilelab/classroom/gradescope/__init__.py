"""A Gradescope autograder: `bundle` makes the zip, and `autograder` is what runs inside it."""
