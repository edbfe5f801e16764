"""Assemble the panel, and turn its predictions into the quantities to balance.

A test score is a mean over rows. Giving the parts equal means of each row's likely contribution
removes most of its error, and balances nothing else.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from optsplit.balance.panel.features import Terms, WithProducts
from optsplit.balance.panel.neighbours import Neighbours
from optsplit.balance.panel.outcome import Outcome
from optsplit.balance.panel.regression import Regression
from optsplit.balance.panel.survival import Survival
from optsplit.balance.units import Losses
from optsplit.common.arrays import Array
from optsplit.common.workers import Workers, single_threaded_blas
from optsplit.frames.table import Table
from optsplit.model.candidates import Candidates
from optsplit.model.design import Design
from optsplit.model.roles import Roles

#: From each row's fold to its prediction by a fit to the other folds: rows x columns.
type Predictor = Callable[[Array], Array]
#: The same for a user's estimator, which must be told the outcome's columns.
type Learner = Callable[[Outcome, Array], Array]

FOLDS = 5
FEWEST_ROWS = 12  # with fewer, only the response's own distribution is balanced
SIGNIFICANT = 2.0  # standard errors
JUDGED_ROWS = 200_000  # a signal too weak to show in these is not worth balancing
RESCORED_ROWS = 3000  # beyond this, scoring the actual folds costs more time than it is worth
MOST_PRODUCTS = 45  # the squares and products of nine coordinates
ROWS_FOR_PRODUCT = 12


def measure_losses(
    table: Table,
    roles: Roles,
    degree: int | None,
    outcome: Outcome,
    points: Array,
    together: Array | None,
    learner: Learner | None,
) -> Losses:
    """`together` has a code for each row, shared by those that will be in one part."""
    panel, is_pivotal = _assemble(table, roles, degree, outcome, points, together)
    panel.steady += outcome.shape()
    if learner and points.shape[1] and len(panel.owners) >= FEWEST_ROWS:
        with single_threaded_blas():
            if panel.beats_chance(own := learner(outcome, panel.owners % FOLDS)):
                panel.steady += outcome.contributions(own)
    means = panel.means(panel.predictions)
    if panel.predictors and table.n_rows <= RESCORED_ROWS:
        return Losses(means, is_pivotal, panel.rescore)
    return Losses(means, is_pivotal)


def predict(
    table: Table,
    roles: Roles,
    degree: int | None,
    outcome: Outcome,
    points: Array,
    together: Array | None,
    folds: Array,
) -> list[Array]:
    """Each model's predictions of the outcome's rows, from the other `folds`."""
    panel, _ = _assemble(table, roles, degree, outcome, points, together)
    with single_threaded_blas():
        return [predictor(folds) for predictor in panel.predictors]


def outcome_of(table: Table, roles: Roles, weights: Array | None) -> Outcome:
    return (Survival if roles.is_survival else Outcome).of(table, roles, weights)


def plain_fit(table: Table, design: Design, outcome: Outcome) -> Regression:
    terms, sampled = Terms.of(table, design, outcome.rows[outcome.sample])
    # Next to nothing where rows are plenty, and heavy where they are fewer than the terms.
    penalties = np.full(len(sampled), len(sampled) ** 2 / sampled.shape[1])
    return Regression(terms, sampled, penalties, outcome, table.workers)


def _assemble(
    table: Table,
    roles: Roles,
    degree: int | None,
    outcome: Outcome,
    points: Array,
    together: Array | None,
) -> tuple[_Panel, Array | None]:
    """The models that beat chance, and a mask of the table's pivotal rows if there are any."""
    owners = (outcome.rows if together is None else together[outcome.rows]).astype(np.int32)
    panel = _Panel(outcome, owners, table.n_rows, table.workers)
    if not points.shape[1] or len(owners) < FEWEST_ROWS:
        return panel, None
    candidates = Candidates.for_every_row(roles, table.profiles, degree)
    with single_threaded_blas():
        _add_regressions(
            panel, plain_fit(table, Design(candidates, candidates.terms), outcome), points
        )
    return panel, _add_neighbours(panel, points)


@dataclass
class _Panel:
    outcome: Outcome
    owners: Array  # rows with one code are always held out together
    n_rows: int  # of the table
    workers: Workers
    steady: list[Array] = field(default_factory=list)  # quantities that no fold changes
    predictors: list[Predictor] = field(default_factory=list)
    predictions: list[Array] = field(default_factory=list)

    @property
    def sampled_rows(self) -> Array:
        return self.outcome.rows[self.outcome.sample]

    def admit(self, predictor: Predictor, predicted: Array) -> bool:
        """Add a model, unless it predicts no better than chance.

        Its losses would then differ only by the accidents of the data, which test would share.
        """
        if is_admitted := self.beats_chance(predicted):
            self.predictors.append(predictor)
            self.predictions.append(predicted)
        return is_admitted

    def beats_chance(self, predicted: Array) -> bool:
        """Whether held-out predictions covary with the response, each owner counting once."""
        values, predicted, owners = (
            each[:JUDGED_ROWS] for each in (self.outcome.values, predicted, self.owners)
        )
        products = (values - values.mean(axis=0)) * (predicted - predicted.mean(axis=0))
        by_owner = np.bincount(owners, products.sum(axis=1))
        return bool(by_owner.sum() > SIGNIFICANT * np.sqrt(np.square(by_owner).sum()))

    def means(self, predictions: Sequence[Array]) -> Array:
        """Table rows x quantities. A row without a response adds nothing."""
        found = self.workers.map(self.outcome.contributions, predictions)
        columns = [*self.steady, *(column for each in found for column in each)]
        rows = self.outcome.rows if len(self.owners) < self.n_rows else slice(None)
        means = np.zeros((len(columns), self.n_rows), np.float32)

        def write(at: int) -> None:
            means[at, rows] = columns[at]

        self.workers.map(write, range(len(columns)))
        return means.T

    def rescore(self, folds: Array) -> Array:
        with single_threaded_blas():
            return self.means([predict(folds[self.outcome.rows]) for predict in self.predictors])


def _add_regressions(panel: _Panel, plain: Regression, points: Array) -> None:
    """A fit to the user's terms, and one that adds squares and products."""
    outcome, rows, folds = panel.outcome, panel.sampled_rows, panel.owners % FOLDS
    strengths = np.zeros(points.shape[1])
    if panel.admit(plain, plain(folds)):  # the strongest coordinates of noise would seem to predict
        values = outcome.values[outcome.sample]
        centred = points[rows] - points[rows].mean(axis=0)
        strengths = np.square(centred.T @ (values - values.mean(axis=0))).sum(axis=1)
    count = int((2 * min(MOST_PRODUCTS, len(rows) / ROWS_FOR_PRODUCT)) ** 0.5)
    features = WithProducts(plain.features, points, np.argsort(-strengths, kind="stable")[:count])
    sampled = features.beside(plain.sampled, rows)
    n_products = len(sampled) - len(plain.penalties)
    penalties = np.append(plain.penalties, np.full(n_products, n_products))
    curved = Regression(features, sampled, penalties, outcome, panel.workers)
    panel.admit(curved, curved(folds))


def _add_neighbours(panel: _Panel, points: Array) -> Array | None:
    """Five nearest neighbours. Returns a mask of the table's pivotal rows, if there are any."""
    outcome = panel.outcome
    neighbours = Neighbours.find(points, panel.owners, outcome, panel.workers)
    expected = neighbours.expected(panel.workers)
    if not panel.admit(neighbours, expected) or outcome.codes is not None:
        return None
    is_pivotal = np.zeros(panel.n_rows, bool)
    is_pivotal[outcome.rows[neighbours.pivotal(expected)]] = True
    return is_pivotal if is_pivotal.any() else None
