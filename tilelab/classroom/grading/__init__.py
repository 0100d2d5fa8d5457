"""Marking a class. `batch` starts each `worker`, whose nbval runs a `marker` on each notebook."""
