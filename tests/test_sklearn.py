import numpy as np
import pytest
import sklearn
from helpers import KINDS, regression, share_of_random, worst_proportion
from scipy import sparse
from sklearn import model_selection
from sklearn.linear_model import Ridge

from optsplit.sklearn import SupportKFold, SupportShuffleSplit, train_test_split

FRAME = regression(203)
X, Y = FRAME[["a", "b", "c"]], FRAME.y


@pytest.fixture(params=["pandas", "polars"])
def make_eager(request):
    """scikit-learn takes no lazy frames."""
    return KINDS[request.param]


@pytest.mark.parametrize("cv", [SupportKFold(4), SupportShuffleSplit(4, test_size=0.25)], ids=str)
def test_splitters_serve_as_cv_with_routed_groups(make_eager, cv):
    groups = np.arange(203) // 5
    scores = model_selection.cross_val_score(Ridge(), X.to_numpy(), Y, cv=cv, groups=groups)
    assert len(scores) == 4 and ((scores > 0) & (scores < 1)).all()
    with sklearn.config_context(enable_metadata_routing=True):
        search = model_selection.GridSearchCV(Ridge(), {"alpha": [1, 1e5]}, cv=cv).fit(
            make_eager(X), Y, groups=groups
        )
        found = model_selection.cross_validate(
            Ridge(), make_eager(X), Y, cv=cv, params={"groups": groups}, return_indices=True
        )
    assert search.best_params_ == {"alpha": 1}
    for train, test in zip(*found["indices"].values(), strict=True):
        assert not set(groups[train]) & set(groups[test])
    assert len({tuple(test) for test in found["indices"]["test"]}) == 4


@pytest.mark.parametrize("classes", [["u", "v", "w", "x"], [3, 0, 2, 1], range(20)], ids=str)
def test_folds_share_out_classes_and_a_few_whole_numbers(rng, classes):
    y, fold = np.array(classes)[rng.geometric(0.3, 203) % len(classes)], np.zeros(203)
    for at, (_, test) in enumerate(SupportKFold(10).split(X, y)):
        fold[test] = at
    assert worst_proportion(y, fold) <= 1


@pytest.mark.parametrize(
    "arguments",
    [
        {"test_size": 0.21},
        {"train_size": 0.7},
        {"train_size": 90, "test_size": 30},
        {"shuffle": False},
    ],
)
def test_train_test_split_returns_what_scikit_learns_does(make_eager, arguments):
    arrays = (make_eager(X), Y, list(range(203)), sparse.csr_matrix(X))
    ours, theirs = (
        train_test_split(*arrays, **arguments),
        model_selection.train_test_split(*arrays, **arguments),
    )
    assert [(type(each), np.shape(each)) for each in ours] == [
        (type(each), np.shape(each)) for each in theirs
    ]
    assert (np.asarray(ours[1]) == X.to_numpy()[ours[5]]).all() and not set(ours[4]) & set(ours[5])


def test_train_test_split_balances_and_stratifies(rng):
    frame, strata = regression(1003), rng.integers(0, 4, 1003)
    x = frame[["a", "b", "c"]].to_numpy()
    arguments = {"stratify": strata, "test_size": 0.3}
    splits = [train_test_split(x, frame.y, **arguments, random_state=seed) for seed in range(8)]
    tests = [frame.index.isin(parts[3].index) for parts in splits]
    assert max(worst_proportion(strata, tested) for tested in tests) <= 1
    assert np.mean([share_of_random(x, tested) for tested in tests]) < 0.4


@pytest.mark.parametrize(
    "values",
    [
        [f"text {i}" for i in range(50)],
        np.arange(2450.0).reshape(50, 7, 7) ** 0.5,
        sparse.eye(50, 9000, format="coo"),
        list(range(50)),
    ],
)
def test_train_test_split_takes_text_images_and_wide_sparse_input(values):
    assert [
        np.shape(part)[0] for part in train_test_split(values, np.arange(50) % 2, test_size=10)
    ] == [40, 10, 40, 10]
