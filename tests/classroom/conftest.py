from terms import course  # noqa: F401
