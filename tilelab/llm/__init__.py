"""Running a GPT-2 language model on your own kernels. docs/llm.md describes it."""

from tilelab.llm.engines import InNumpy, OnKernels
from tilelab.llm.loading import download, load
from tilelab.llm.weights import outline, tiny

__all__ = ["InNumpy", "OnKernels", "download", "load", "outline", "tiny"]
