import numpy as np
import pytest
from helpers import collected, parts_of, regression, share_of_random, standardised
from scipy.spatial.distance import cdist

import optsplit


def naive_farthest(distances, turns):
    """A part's first two turns take the farthest pair that is left."""
    unused, parts = list(range(len(distances))), {}
    for part in turns:
        if part not in parts:
            among = distances[np.ix_(unused, unused)]
            parts[part] = [unused[at] for at in np.unravel_index(among.argmax(), among.shape)]
        else:
            parts[part].append(max(unused, key=lambda row: distances[row, parts[part]].min()))
        unused = [row for row in unused if row not in parts[part]]
    return parts


@pytest.mark.parametrize("method", ["cadex", "kennard-stone", "spxy", "duplex"])
def test_farthest_point_methods_equal_naive_ones(make_local, method):
    frame = regression(150)
    x, y = (cdist(*[standardised(frame[names])] * 2) for names in (list("abc"), ["y"]))
    rows = make_local(frame).optsplit.split(target="y", method=method, test_size=40).positions
    if method == "duplex":
        assert sorted(naive_farthest(x, ["train", "test"] * 39)["test"]) == rows["test"].tolist()
    else:
        distances = x / x.max() + y / y.max() if method == "spxy" else x
        assert sorted(naive_farthest(distances, ["train"] * 109)["train"]) == rows["train"].tolist()


@pytest.mark.parametrize("method", ["split", "twinning", "cadex", "duplex", "spxy"])
@pytest.mark.parametrize(
    ("n", "sizes"), [(400, (211, 41, 148)), (400, (9, 1, 390)), (3, (1, 1, 1))]
)
def test_three_parts_at_any_sizes(make_local, method, n, sizes):
    result = make_local(regression(n)).optsplit.split(
        target="y", method=method, validation=sizes[1], test_size=sizes[2]
    )
    assert tuple(len(collected(part)) for part in result) == sizes


@pytest.mark.parametrize("method", ["split", "twinning"])
@pytest.mark.parametrize("share", [0.2, 0.37])
def test_support_point_methods_keep_the_distribution(method, share):
    frame = regression(600)
    assert (
        share_of_random(
            frame, parts_of(frame, target="y", method=method, test_size=share) == "test"
        )
        < 0.25
    )


def test_quadratic_methods_refuse_huge_inputs():
    with pytest.raises(optsplit.OptsplitError, match="method='cadex' are more than the limit"):
        regression(200_001).optsplit.split(method="cadex")
