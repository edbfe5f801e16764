"""How every kernel is compiled.

numba's cache does not notice edits in another file, so a kernel calls only its own module.
"""

from collections.abc import Callable
from typing import Any, cast

import numba


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    if function.__name__.startswith("_"):  # only kernels call it, and their cache holds it
        options["no_cpython_wrapper"] = True
        return cast(Function, numba.njit(**options)(function))
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no writable cache folder: compile in each process
        return cast(Function, numba.njit(**options)(function))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with sums in source order, so that vector width does not change a result."""
    return _compile(function, fastmath={"contract", "nnan", "nsz"})


def summing_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with sums in any order, which lets them vectorise."""
    return _compile(function, fastmath={"contract", "nnan", "nsz", "reassoc"})


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A piece of a kernel's inner loop, compiled into it: a call would count references."""
    return _compile(function, inline="always")
