"""`python -m tilelab` is the `tilelab` command."""

from tilelab.cli import main

if __name__ == "__main__":
    main()
