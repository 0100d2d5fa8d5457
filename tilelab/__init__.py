"""tilelab: write a tiled kernel in plain Python, run it, and see what it would do on a chip."""

import importlib
from typing import TYPE_CHECKING, Any

from tilelab.errors import PlacementError, TileError
from tilelab.executors.kernel import kernel
from tilelab.executors.recording import record
from tilelab.hardware import Machine, load_machine
from tilelab.kernels.elementwise import add, elementwise, multiply, relu, scale, subtract
from tilelab.language import atomics as _atomics
from tilelab.language import functions as _functions
from tilelab.language.arithmetic import where
from tilelab.language.arranging import concatenate, sort
from tilelab.language.arrays import placeholder
from tilelab.language.atomics import *  # noqa: F403
from tilelab.language.buffers import empty, extract, move
from tilelab.language.constants import arange, full, zeros
from tilelab.language.functions import *  # noqa: F403
from tilelab.language.grid import cdiv, num_programs, program_id
from tilelab.language.indexed import gather, scatter, scatter_add
from tilelab.language.memory import assemble, load, scalar, store, view
from tilelab.language.product import dot
from tilelab.language.randomness import rand

if TYPE_CHECKING:
    from tilelab import schedulers
    from tilelab.export.compiling import compile_report
    from tilelab.export.exporting import to_triton
    from tilelab.export.verifying import verify_triton
    from tilelab.kernels.attention import attention
    from tilelab.kernels.cube import cube_matmul
    from tilelab.kernels.matmul import matmul
    from tilelab.measuring.calibration import calibrate
    from tilelab.model.comparison import compare
    from tilelab.model.estimate import estimate
    from tilelab.model.kernel_shape import KernelShape, can_implement
    from tilelab.model.pipes import timeline
    from tilelab.model.replay import replay_l2
    from tilelab.model.search import search
    from tilelab.model.tuning import tune
    from tilelab.schedulers.choosing import schedule
    from tilelab.schedulers.problem import Gemm
    from tilelab.threads import limit_threads

__all__ = [
    "Gemm",
    "KernelShape",
    "Machine",
    "PlacementError",
    "TileError",
    "add",
    "arange",
    "assemble",
    "attention",
    "calibrate",
    "can_implement",
    "cdiv",
    "compare",
    "compile_report",
    "concatenate",
    "cube_matmul",
    "dot",
    "elementwise",
    "empty",
    "estimate",
    "extract",
    "full",
    "gather",
    "kernel",
    "limit_threads",
    "load",
    "load_machine",
    "matmul",
    "move",
    "multiply",
    "num_programs",
    "placeholder",
    "program_id",
    "rand",
    "record",
    "relu",
    "replay_l2",
    "scalar",
    "scale",
    "scatter",
    "scatter_add",
    "schedule",
    "schedulers",
    "search",
    "sort",
    "store",
    "subtract",
    "timeline",
    "to_triton",
    "tune",
    "verify_triton",
    "view",
    "where",
    "zeros",
]
__all__ += _atomics.__all__ + _functions.__all__

# These load on first use, so that `import tilelab` takes little longer than `import numpy`.
_LATE_PACKAGES = ("explore", "loops", "plots", "pypto", "schedulers")
_LATE_NAMES = {
    "attention": "kernels.attention",
    "cube_matmul": "kernels.cube",
    "matmul": "kernels.matmul",
    "calibrate": "measuring.calibration",
    "limit_threads": "threads",
    "compare": "model.comparison",
    "estimate": "model.estimate",
    "KernelShape": "model.kernel_shape",
    "can_implement": "model.kernel_shape",
    "timeline": "model.pipes",
    "replay_l2": "model.replay",
    "search": "model.search",
    "tune": "model.tuning",
    "schedule": "schedulers.choosing",
    "Gemm": "schedulers.problem",
    "to_triton": "export.exporting",
    "verify_triton": "export.verifying",
    "compile_report": "export.compiling",
}


def __getattr__(name: str) -> Any:
    if name in _LATE_PACKAGES:
        return importlib.import_module(f"tilelab.{name}")
    if name not in _LATE_NAMES:
        raise AttributeError(f"module 'tilelab' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"tilelab.{_LATE_NAMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_LATE_NAMES, *_LATE_PACKAGES})
