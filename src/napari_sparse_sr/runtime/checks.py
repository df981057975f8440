"""Checks of the numbers that users pass, each failing with one sentence."""

import math
from numbers import Real
from typing import Any


def number(name: str, value: Any, least: float = 0.0, most: float = math.inf) -> float:
    """`value` as a finite float from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not (math.isfinite(value) and least <= float(value) <= most):
        bounds = (
            f" from {least:.9g} to {most:.9g}" if most < math.inf else f" of at least {least:g}"
        )
        raise ValueError(
            f"{name} must be a finite number{bounds if least > -math.inf else ''}, not {value}."
        )
    return float(value)


def whole_number(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """`value` as an int from `least` to `most`."""
    if not number(name, value, least, most).is_integer():
        raise ValueError(f"{name} must be a whole number, not {value}.")
    return int(value)


def choice(name: str, value: Any, options: tuple[str, ...]) -> str:
    """`value`, if it is among `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(options)}, not {value!r}.")
    return value
