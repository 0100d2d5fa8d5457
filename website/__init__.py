"""The manual as a site: `python -m website [FOLDER]`. It is no part of the installed package.

Its pages come from the README, docs/, the shipped notebooks and the docstrings. We gather them in
one folder, in the repository's own layout so that their links hold, and Sphinx does the rest.
"""

from pathlib import Path

ROOT = Path(__file__).parent.parent
