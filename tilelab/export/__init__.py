"""Exporting a kernel to Triton, and asking Triton's interpreter and compiler about the export.

`translating.py` is the way in. It walks the kernel's source with a `Frame`, which is built up in
`variables.py`, `expressions.py`, `statements.py` and `calls.py`. `vocabulary.py` lists what each
of the language's calls becomes. `exporting.py` puts the module together.
"""
