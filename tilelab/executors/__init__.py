"""Launching a kernel. Read `step` first: it defines the language, and the others must match it."""
