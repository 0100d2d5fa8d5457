"""The child process in which Triton runs. It is a script, and imports nothing of tilelab.

`python child.py FOLDER SECONDS` reads a list of jobs from FOLDER/jobs, gives each that much CPU
time, and writes FOLDER/results. Triton is either an interpreter or a compiler for the life of a
process, and on a few kernels its compiler crashes or never ends.
"""

import math
import os
import pickle
import re
import resource
import runpy
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import ml_dtypes
import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime import interpreter

NUMPY_NAMES = {"bf16": "bfloat16", "fp8e4nv": "float8_e4m3fn", "fp8e5": "float8_e5m2"}
NUMPY_NAMES |= {"fp16": "float16", "fp32": "float32", "fp64": "float64"}


def mend_interpreter() -> None:
    """Triton 3.9's interpreter differs from its compiler in three ways that kernels meet.

    It cuts narrow floats off where a chip rounds them, its `dot` takes bfloat16's bits for
    integers, and it gives the result of a comparison the dtype of what was compared.
    """
    builder = interpreter.InterpreterBuilder
    dot, binary = builder.create_dot, builder.binary_op

    def binary_op(*operands: Any) -> Any:
        result = binary(*operands)
        result.dtype = triton.language.int1 if result.data.dtype == bool else result.dtype
        return result

    def convert(bits: Any, old: Any, new: Any, _: Any = None) -> Any:
        source, target = (np.dtype(NUMPY_NAMES[x.name]) for x in (old, new))
        values = np.ascontiguousarray(bits).view(source).astype("float32")
        if target.itemsize == 1:  # a chip gives the largest float8 for anything larger
            largest = float(ml_dtypes.finfo(target).max)
            values = np.clip(values, -largest, largest)
        return values.astype(target).view(f"u{target.itemsize}")

    def create_dot(builder: Any, *operands: Any) -> Any:
        wide = triton.language.float32
        a, b = (builder.cast_impl(x, wide) if x.dtype.is_bf16() else x for x in operands[:2])
        return dot(builder, a, b, *operands[2:])

    interpreter._convert_float = convert
    builder.create_dot, builder.binary_op = create_dot, binary_op
    reduce_in_halves()


def reduce_in_halves() -> None:
    """The interpreter would call `max_or_nan` once for each element, which takes minutes."""
    one_by_one = interpreter.ReduceOps.generic_reduce

    def generic_reduce(ops: Any, tensors: Any) -> Any:
        if len(tensors) > 1 or ops.axis is None:
            return one_by_one(ops, tensors)
        data, dtype = tensors[0].handle.data, tensors[0].dtype
        while data.shape[ops.axis] > 1:
            halves = (ops.to_tensor(half, dtype) for half in np.split(data, 2, ops.axis))
            data = ops.combine_fn.fn(*halves).handle.data
        return [ops.to_tensor(data if ops.keep_dims else data.squeeze(ops.axis), dtype)]

    interpreter.ReduceOps.generic_reduce = generic_reduce


def compiled_range(*bounds: Any) -> Any:
    """The compiler counts in the bounds' 64 bits, where the interpreter would drop to 32."""
    tl, steps = triton.language, range(*bounds)
    varies = any(isinstance(x, tl.tensor) for x in bounds)
    return (tl.full((), x, tl.int64) for x in steps) if varies else steps


def launch(job: dict[str, Any], module: dict[str, Any], tensors: list[Any]) -> None:
    names = dict(zip(job["names"], tensors, strict=True))
    eval(job["call"], {**module, "SimpleNamespace": SimpleNamespace}, names)


def interpret(job: dict[str, Any], module: dict[str, Any]) -> Any:
    """Run on views of the job's blocks of memory, and give those back."""
    blocks = [torch.from_numpy(block) for block in job["blocks"]]
    tensors = [
        blocks[block].view(getattr(torch, dtype)).as_strided(shape, strides, offset)
        for block, dtype, shape, strides, offset in job["views"]
    ]
    module["launch"].__globals__["range"] = compiled_range
    with np.errstate(all="ignore"):
        launch(job, module, tensors)
    return job["blocks"]


class Compiling:
    """Stands in for both the GPU's driver and the kernel, so that `launch` only compiles."""

    def __init__(self, kernel: Any, capability: int) -> None:
        self.kernel, self.capability = kernel, capability
        self.compiled: Any = None

    def get_current_device(self) -> int:
        return self.capability

    def get_current_stream(self, _: int) -> int:
        return 0

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self.capability, 32)

    def __getitem__(self, grid: Any) -> Any:
        def compile_only(*arguments: Any, **options: Any) -> None:
            self.compiled = self.kernel.warmup(*arguments, grid=grid, **options)

        return compile_only


def compile_for_chip(job: dict[str, Any], module: dict[str, Any], folder: Path) -> Any:
    """As a real launch would: Triton looks at the strides, and at what is a multiple of 16."""
    scope = module["launch"].__globals__
    scope[job["name"]] = chip = Compiling(scope[job["name"]], job["capability"])
    triton.runtime.driver.set_active(chip)
    tensors = [
        torch.empty_strided(shape, strides, dtype=getattr(torch, dtype), device="meta")
        for _, dtype, shape, strides, _ in job["views"]
    ]
    launch(job, module, tensors)
    (folder / "kernel.cubin").write_bytes(chip.compiled.asm["cubin"])
    command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", folder / "kernel.cubin"]
    usage = dict(re.findall(r"(\w+):(\d+)", subprocess.check_output(command, text=True)))
    ptx = chip.compiled.asm["ptx"]
    instruction = re.search(r"^\s*(?:@\S+ )?((?:wgmma\.|tcgen05\.)?mma[._]\S+)", ptx, re.M)
    return {
        "shared_bytes": chip.compiled.metadata.shared,
        "registers": int(usage["REG"]),
        "spill_bytes": int(usage["STACK"]),
        "instruction": instruction[1] if instruction else "",
        "ptx": ptx,
        "version": triton.__version__,
    }


def seconds_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


@contextmanager
def limited(seconds: float) -> Iterator[None]:
    """SIGPROF ends this process if it, or the assembler that it runs, takes more CPU time."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    _, hard = resource.getrlimit(resource.RLIMIT_CPU)
    if hard == resource.RLIM_INFINITY:  # the assembler inherits this, and not the timer
        soft = math.ceil(time.process_time() + seconds) + 1
        resource.setrlimit(resource.RLIMIT_CPU, (soft, hard))
    before = seconds_of_children()
    try:
        yield
    finally:
        if seconds_of_children() > before + seconds:
            signal.raise_signal(signal.SIGPROF)


def main(folder: Path, seconds: float) -> None:
    mend_interpreter()
    results = []
    for number, job in enumerate(pickle.loads((folder / "jobs").read_bytes())):
        (file := folder / f"export_{number}.py").write_text(job["source"], "utf-8")
        try:
            with limited(seconds):
                module = runpy.run_path(str(file))
                is_run = "blocks" in job
                results.append(
                    interpret(job, module) if is_run else compile_for_chip(job, module, folder)
                )
        except Exception as error:
            causes: list[BaseException] = [error]
            while causes[-1].__cause__:
                causes.append(causes[-1].__cause__)
            results.append(f"{type(causes[-1]).__name__}: {causes[-1]}")
    (folder / "results").write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
