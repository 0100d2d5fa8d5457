"""Writing a nest in TVMScript's words. Start with `reading`, which has `@T.prim_func`."""
