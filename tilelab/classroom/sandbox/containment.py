"""How a child is shut in. docs/containment.md says what each level stops, and what it does not."""

import contextlib
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import psutil

from tilelab.errors import TileError
from tilelab.executors.call import PACKAGE

LEVELS = {
    "bubblewrap": "student code has no network, and sees none of your files",
    "user": "student code runs as `nobody`; it has the network, and can read world-readable files",
    "process": "time and memory are limited, but student code has your files and your network",
}
REMEDY = (
    "It needs user namespaces. Ubuntu 24.04 withholds them until /etc/apparmor.d/bwrap holds\n"
    "  abi <abi/4.0>,\n"
    "  profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }\n"
    "and you have run `sudo apparmor_parser -r /etc/apparmor.d/bwrap`. "
    "For other systems, see docs/containment.md."
)
NOBODY = 65534
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives")
SPECS = map(importlib.util.find_spec, ("numpy", "ml_dtypes", "psutil"))
LIBRARIES = sorted({str(Path(spec.origin).parent.parent) for spec in SPECS if spec and spec.origin})
# The last is for Accelerate, on any macOS: see https://developer.apple.com/forums/thread/666635
ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# For Popen, so that Ctrl+C reaches only the grader, and is never taken for a student's crash.
if sys.platform == "win32":
    OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    OWN_GROUP: dict[str, Any] = {"start_new_session": True}


@dataclass(frozen=True)
class Containment:
    level: str
    seconds: float = 30  # for one check, or one top-level statement
    memory: int = 2**30  # bytes
    private: tuple[str, ...] = ()  # paths that stay hidden even if they lie inside Python's own
    refusal: str = field(default="", compare=False)  # why an installed bubblewrap is not in use

    def __str__(self) -> str:
        return f"{self.level} ({LEVELS[self.level]})"

    def start(self, code: str, folder: str, **streams: Any) -> "subprocess.Popen[bytes]":
        """Start a new Python on `code`, in `folder`, in a process group of its own."""
        # The libraries go last, where an installed Python has them, and cannot hide the stdlib.
        first = {str(Path(PACKAGE).parent)} - set(LIBRARIES)  # this tilelab, and no other
        prelude = f"import sys; sys.path = {[*first]!r} + sys.path + {LIBRARIES!r}\n"
        command, home = [sys.executable, "-B", "-s", "-P", "-Xutf8", "-c", prelude + code], folder
        if self.level == "bubblewrap":
            command, home = [*self._bubblewrap(folder), *command], "/scratch"
        if self.level == "user":
            os.chown(folder, NOBODY, NOBODY)
            streams |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        environment = dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), home) | ONE_THREAD
        environment |= {"PATH": os.defpath, "PYTHONHASHSEED": "0", "MPLBACKEND": "agg"}
        needed = ("SYSTEMROOT", "LD_LIBRARY_PATH")  # without which some Pythons do not start
        environment |= {name: os.environ[name] for name in needed if name in os.environ}
        return subprocess.Popen(command, cwd=folder, env=environment, **OWN_GROUP, **streams)

    def _bubblewrap(self, folder: str) -> list[str]:
        command = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent"]
        command += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]
        visible = [*SYSTEM, sys.base_prefix, sys.prefix, *LIBRARIES, os.path.normpath(PACKAGE)]
        for path in dict.fromkeys(visible):
            command += ["--ro-bind-try", path, path]
        for secret in map(Path, self.private):
            inside = any(secret.is_relative_to(path) for path in visible)
            holds_python = any(Path(path).is_relative_to(secret) for path in visible)
            if inside and secret.exists() and not holds_python:
                cover = ["--tmpfs"] if secret.is_dir() else ["--ro-bind", os.devnull]
                command += [*cover, str(secret)]
        command += ["--bind", folder, "/scratch", "--chdir", "/scratch"]
        return [*command, "--remount-ro", "/", "--remount-ro", "/dev"]

    def fault(self) -> str | None:
        """A self-test: why this level does not work here. It has to start, and to hide a file."""
        if self.level == "user" and (sys.platform == "win32" or os.geteuid() != 0):
            return "only root can run a process as another user"
        with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as secret:
            code = "import os, tilelab.classroom.sandbox.server\n"
            if self.level != "process":
                code += f"assert not os.access({secret.name!r}, os.R_OK), 'it hides nothing'"
            try:
                child = self.start(code, folder, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE)
            except OSError as error:
                return str(error)
            errors = child.communicate()[1].decode(errors="replace").strip()
        return (errors.rpartition("\n")[2] or "it crashed") if child.returncode else None

    def strongest(self, levels: Iterable[str] = LEVELS) -> "Containment":
        """These limits, at the first of `levels` that passes its self-test."""
        refusal = ""
        for level in levels:
            if (fault := (trying := replace(self, level=level, refusal=refusal)).fault()) is None:
                return trying
            if level == "bubblewrap" and not shutil.which("bwrap"):
                fault = "it is not installed; on Debian or Ubuntu, `sudo apt install bubblewrap`"
            elif level == "bubblewrap":
                if fault.startswith("bwrap:"):  # its own complaint, and not Python's
                    fault += f"\n{REMEDY}"
                refusal = f"bubblewrap is installed, and does not work here: {fault}"
        raise TileError(f"the containment level {level} does not work here: {fault}")


def end_tree(process: "subprocess.Popen[bytes]") -> None:
    """Kill a process that leads its own group, with all that it started."""
    for member in reversed(family(process)):
        with contextlib.suppress(psutil.Error):
            member.kill()
    if sys.platform != "win32":
        with contextlib.suppress(OSError):  # the group also holds those whose parents have ended
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def family(process: "subprocess.Popen[bytes]") -> list[psutil.Process]:
    try:
        head = psutil.Process(process.pid)
        return [head, *head.children(recursive=True)] if process.returncode is None else []
    except psutil.Error:
        return []
