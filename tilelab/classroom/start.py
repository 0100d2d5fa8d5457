"""`tilelab start`: a student's own copy of the notebooks, and JupyterLab on it."""

from collections.abc import Sequence
from pathlib import Path

from tilelab.errors import TileError

WELCOME = "00_welcome.ipynb"


def bundled_notebooks() -> list[Path]:
    """A wheel has them inside the package, and a checkout has them beside it."""
    package = Path(__file__).parent.parent
    folder = package / "notebooks"
    return sorted((folder if folder.is_dir() else package.parent / "notebooks").glob("*.ipynb"))


def hand_out(folder: Path) -> tuple[list[str], list[str]]:
    """Copy the notebooks that `folder` lacks. Gives the names that were copied, and those kept."""
    copied, kept = [], []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for notebook in bundled_notebooks():
            try:
                with open(folder / notebook.name, "xb") as copy:  # "x" cannot overwrite
                    copy.write(notebook.read_bytes())
                copied.append(notebook.name)
            except FileExistsError:
                kept.append(notebook.name)
    except OSError as error:
        raise TileError(f"cannot put the notebooks in the folder {folder}: {error}") from None
    return copied, kept


def run_jupyterlab(folder: Path, options: Sequence[str]) -> None:
    """Run JupyterLab until it is stopped. Its own defaults, a token and loopback only, stand."""
    from jupyterlab.labapp import LabApp  # slow to import

    ours = [f"--ServerApp.root_dir={folder.resolve()}", f"--LabApp.default_url=/lab/tree/{WELCOME}"]
    LabApp.launch_instance(argv=[*ours, *options])
