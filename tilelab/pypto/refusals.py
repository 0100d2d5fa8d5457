"""How a call that breaks one of PyPTO's rules is refused, or gets a warning."""

import operator
import os
import sys
import warnings
from types import FrameType
from typing import Any

from tilelab.errors import TileError, describe
from tilelab.trace.ops import Shape


class Refused(TileError, ValueError):
    """What PyPTO would refuse too. It raises `ValueError` for some of these."""


class TileRuleWarning(UserWarning):
    """PyPTO's compiler accepts this, although its documentation forbids it.

    >>> import warnings
    >>> from tilelab import pypto
    >>> with warnings.catch_warnings(action="error", category=pypto.TileRuleWarning):
    ...     pypto.view(pypto.tensor([8]), [4], [12])
    Traceback (most recent call last):
    tilelab.pypto.refusals.TileRuleWarning: PyPTO accepts this, but ... rule offsets_inside: ...
    """


def caller() -> tuple[FrameType, int]:
    """The frame that called into this package, and its level as `warnings.warn` counts them."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(os.path.dirname(__file__)):
        frame, level = frame.f_back, level + 1
    return frame, level


def warn(rule: str, message: str) -> None:
    """At the line that called into this package, however deep the rule is checked."""
    text = f"PyPTO accepts this, but it breaks the documented rule {rule}: {message}"
    warnings.warn(text, TileRuleWarning, stacklevel=caller()[1])


def integers(values: Any, what: str, form: str = "a list of whole numbers") -> Shape:
    try:
        return tuple(map(operator.index, values))
    except TypeError:
        raise Refused(f"{what} must be {form}, got {describe(values)}") from None
