"""Say what margin a split leaves, and when that is too wide to be of much use."""

from collections.abc import Mapping

from optsplit.evaluation.score.metrics import METRICS

WIDEST_SHARE, WIDEST = 0.2, 0.1  # margins: of an error, and of a score from 0 to 1
FEWEST_RARE = 10  # test rows of the rarer of two outcomes


def describe_precision(
    name: str | None, margin: float | None, rarest: tuple[str, int] | None, sizes: Mapping[str, int]
) -> list[str]:
    if name is None:
        return []
    metric, lines, factors = METRICS[name], [], [1.0]
    if margin is not None:
        is_share = metric.scale == "error"
        shown = f"{two_digits(100 * margin):,.9g}%" if is_share else f"{two_digits(margin):g}"
        lines.append(f"Expect a test {metric.title} to be right to within {shown}, 19 times in 20.")
        factors.append(min(margin / (WIDEST_SHARE if is_share else WIDEST), 10) ** 2)
    if rarest and metric.need == "scores":
        factors.append(FEWEST_RARE / max(rarest[1], 0.5))
    if max(factors) > 1:
        rows = two_digits(1.1 * max(factors) * sum(sizes.values()))
        lines.append(f"That is too little data to say much. About {rows:,.0f} such rows would do.")
    return lines


def two_digits(number: float) -> float:
    return float(f"{number:.2g}")
