"""The functions a formula may call without importing anything."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from optsplit.common.arrays import Array
from optsplit.frames.column import Column
from optsplit.frames.pandas_series import read_objects
from optsplit.model.formula import patsy_functions

ELEMENTWISE = (  # these also work as np.log and so on
    *("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "cbrt", "square", "power", "abs"),
    *("sin", "cos", "tan", "tanh", "floor", "ceil", "round", "sign", "minimum", "maximum"),
    *("clip", "where"),
)
CONTRASTS = ("Treatment", "Sum", "Helmert", "Poly", "Diff")
ROW_BY_ROW = frozenset((*ELEMENTWISE, *CONTRASTS, "I", "C", "factor"))
SAFE = ROW_BY_ROW | {"center", "standardize", "scale", "poly", "bs", "cr", "cc", "ns"}
MAX_BASIS = 200


def categorical(values: Any, contrast: Any = None, levels: Any = None) -> Column:
    """patsy's C(). Every coding spans the same model, so the choice of one changes nothing."""
    values = np.asarray(values)
    if values.dtype.kind in "fiub":
        return Column("number", values.astype(float)).as_category()
    return read_objects(values.astype(object)).as_category()


def poly(values: Array, degree: int = 1, raw: bool = False) -> Array:
    """R's poly(): centred polynomials, which span the same model whether `raw` or not."""
    _check_basis("the degree", degree, 1)
    scaled = 2 * (values - values.min()) / (np.ptp(values) or 1.0) - 1
    basis = np.polynomial.legendre.legvander(scaled, degree)[:, 1:]
    return np.vander(values, degree + 1, True)[:, 1:] if raw else basis - basis.mean(axis=0)


def _check_basis(what: str, count: int, least: int = 0) -> None:
    if not least <= count <= MAX_BASIS:
        raise ValueError(f"{what} must be between {least} and {MAX_BASIS}")


def _bounded(spline: Callable[..., Any], values: Any, *settings: Any, **named: Any) -> Any:
    """patsy takes any size, and then hangs."""
    given = dict(zip(("df", "knots", "degree"), settings, strict=False)) | named
    _check_basis("df", given.get("df") or 0)
    _check_basis("the degree", given.get("degree", 0) if spline.__name__ == "BS" else 0)
    _check_basis("the number of knots", np.size(given.get("knots", 0)))
    return spline(values, *settings, **named)


def built_in() -> dict[str, Any]:
    functions = patsy_functions()
    functions |= {name: partial(_bounded, functions[name]) for name in ("bs", "cr", "cc")}
    cubic = functions["cr"]

    def ns(values: Array, df: int = 1) -> Any:
        """R's natural spline: its knots are at quantiles of all values, not of the distinct."""
        _check_basis("df", df, 1)
        knots = np.quantile(values, np.linspace(0, 1, df + 1)[1:-1])
        return cubic(values, knots=knots, constraints="center") if df > 1 else values

    functions |= {name: getattr(np, name) for name in ELEMENTWISE}
    return functions | {"C": categorical, "factor": categorical, "poly": poly, "ns": ns, "np": np}
