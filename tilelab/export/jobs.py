"""Handing exports to the child process."""

import importlib.util
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tilelab.errors import TileError
from tilelab.export.exporting import bare_text
from tilelab.export.launcher import call_with
from tilelab.export.translating import Translation
from tilelab.export.values import Number, mapped

Job = dict[str, Any]
MOST_SECONDS: float = 120  # of CPU time, for one job


def need_triton(who: str) -> None:
    if sys.platform == "win32" or not all(map(importlib.util.find_spec, ("triton", "torch"))):
        raise TileError(
            f"{who} needs Triton and torch, and Triton needs Linux (on Windows, WSL will do). In "
            'tilelab\'s folder, run: pip install -e ".[triton]". No GPU is needed. tl.to_triton '
            "works without them, on any system."
        )


def job_for(translation: Translation, grid: tuple[int, ...], **options: int) -> Job:
    """One call of `launch`, with the example's arguments. The caller adds the arrays' `views`."""
    values = mapped(translation.values, lambda x, _: x.example if isinstance(x, Number) else x)
    codes = [repr(grid), *call_with(translation, values), *(f"{x}={y}" for x, y in options.items())]
    return {
        "source": bare_text(translation),
        "name": translation.module.name,
        "names": [one.value.name for one in translation.arrays],
        "call": f"launch({', '.join(codes)})",
    }


def run_jobs(jobs: list[Job], *, interpret: bool) -> list[Any]:
    """Each job's result, or else the text of Triton's error."""
    child = Path(__file__).with_name("child.py")
    with tempfile.TemporaryDirectory(prefix="tilelab-") as folder:
        Path(folder, "jobs").write_bytes(pickle.dumps(jobs))
        done = subprocess.run(
            [sys.executable, "-P", str(child), folder, str(MOST_SECONDS)],
            env=os.environ | {"TRITON_INTERPRET": str(int(interpret))},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        if done.returncode == -signal.SIGPROF:
            advice = "smaller arrays or larger tiles" if interpret else "a smaller tile"
            raise TileError(f"Triton had not finished after {MOST_SECONDS} s. Try {advice}.")
        if done.returncode:
            last = "\n".join(done.stderr.splitlines()[-10:])
            raise TileError(f"Triton's process stopped with status {done.returncode}:\n{last}")
        return pickle.loads(Path(folder, "results").read_bytes())  # type: ignore[no-any-return]
