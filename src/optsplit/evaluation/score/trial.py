"""One split as a trial of models: score their guesses, and say how precise that is."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from optsplit.balance.panel import panel
from optsplit.balance.panel.outcome import Outcome
from optsplit.balance.space import Balance, Space
from optsplit.common.arrays import Array
from optsplit.common.errors import OptsplitError
from optsplit.common.workers import single_threaded_blas
from optsplit.constraints.keys import TRAIN
from optsplit.evaluation.learners.inputs import blaming, check_estimator, fitted, inputs_of
from optsplit.evaluation.learners.scoring import other_score, scorer_of, title_of
from optsplit.evaluation.score.evaluation import Evaluation
from optsplit.evaluation.score.interval import interval_of, spread_of
from optsplit.evaluation.score.metrics import Metric, default_metric, known_metric
from optsplit.evaluation.score.truth import Guess, Truth
from optsplit.model.design import Design
from optsplit.model.prepare import Prepared
from optsplit.options import Options

MOST_FOLDS = 10
LEAST_CHANCE = 1e-3
NOT_OURS = (
    "only RMSE, MSE, MAE, R², accuracy, log loss, the Brier score, AUC and concordance have one."
)


def why_no_interval(options: Options) -> str | None:
    if options.time is not None:
        return "the future can differ from the test period in ways that its rows cannot show."
    if options.is_published_method:
        return f"method={options.method!r} picks rows in a way that can bias the score."
    if options.response == "joint" and options.method != "random":
        return "response='joint' flatters the score."
    return None


@dataclass
class Trial:
    """`labels` are in the frame's order. `units` code the table's rows that stay together."""

    prepared: Prepared
    truth: Truth
    labels: Array
    units: Array | None

    def __post_init__(self) -> None:
        self.test = len(self.prepared.options.parts) - 1
        parts = self.labels[self._positions]
        self.is_train, self.is_test = parts == TRAIN, parts == self.test
        self.tested = self.truth[self.is_test]
        if not self.tested.weights.any():
            raise OptsplitError("No test row has a response and a weight. Pass a larger test_size.")

    @property
    def owners(self) -> Array:
        return self.truth.rows if self.units is None else self.units[self.truth.rows]

    @property
    def _positions(self) -> Array:
        return self.prepared.table.keys["row"][self.truth.rows]

    def evaluate(self, model: Any, scoring: Any, level: float) -> Evaluation:
        """`model` is an estimator, or predictions of every test row in the frame's order."""
        metric = default_metric(self.truth) if scoring is None else known_metric(scoring)
        scorer = None if metric else scorer_of(scoring)
        if metric:
            metric.check(self.truth)
        if hasattr(model, "predict"):
            model, x = self._fitted(model)
            guess = Guess.from_model(model, x, self.truth, [metric.need if metric else "chances"])
        else:
            x, guess = None, Guess.from_predictions(self._in_order(model), self.truth)
        if metric:
            return self.judge(metric, guess, level)
        name, score = title_of(scoring), other_score(scorer, model, x, self.tested, guess)
        if name.startswith("neg_"):
            name, score = name.removeprefix("neg_"), -score
        return Evaluation(name, score, level=level, n_rows=len(self.tested.rows), note=NOT_OURS)

    def judge(self, metric: Metric, guess: Guess, level: float) -> Evaluation:
        estimate, influence = metric.measure(self.tested, guess)
        if np.isnan(estimate):
            raise OptsplitError(
                f"The {metric.title} is undefined: the test rows have no two outcomes that "
                "differ. Pass a larger test_size."
            )
        n_rows = len(influence)
        bare = Evaluation(metric.name, estimate, level=level, n_rows=n_rows, _title=metric.title)
        if note := why_no_interval(self.prepared.options):
            return replace(bare, note=note)
        guesses = (each for each in self._panel if getattr(each, metric.need) is not None)
        others = [metric.measure(self.truth, each)[1] for each in guesses]
        spread = spread_of(influence, self.is_test, self.owners, others)
        if np.isnan(spread.variance):
            return replace(bare, note="test holds only one row, group or set of copies.")
        gain = spread.at_random / spread.variance if spread.variance else 1
        return replace(
            bare,
            interval=interval_of(
                estimate, spread, metric.scale, level, self._count_decisive(metric)
            ),
            standard_error=spread.variance**0.5,
            equivalent_rows=round(gain * n_rows),
        )

    def margin(self, design: Design) -> float | None:
        """For a quick fit of these terms to train."""
        if not self.is_train.any():
            return None
        metric, table = default_metric(self.truth), self.prepared.table
        with single_threaded_blas():
            predicted = panel.plain_fit(table, design, self._outcome)(np.where(self.is_train, 0, 1))
        found = self.judge(metric, self._as_guess(predicted)[self.is_test], 0.95)
        unit = found.estimate if metric.scale == "error" else 1
        if found.interval is None or not unit:
            return None
        low, high = found.interval
        return (high - low) / 2 / unit

    def _fitted(self, estimator: Any) -> tuple[Any, Array]:
        """A copy that is fitted to train, and test's model matrix."""
        check_estimator(estimator, "model, unless it is predictions,")
        x, seed = inputs_of(self.prepared).x, int(self.prepared.options.generator().integers(2**31))
        with blaming(estimator):
            model = fitted(estimator, x[self.is_train], self.truth.y[self.is_train], seed)
        return model, x[self.is_test]

    def _in_order(self, predictions: Any) -> Array:
        """Those of the test rows that have a response, in the table's order."""
        predicted, tested = np.asarray(predictions), np.flatnonzero(self.labels == self.test)
        if predicted.shape[:1] != tested.shape:
            given = (
                f"has {len(predicted):,} predictions"
                if predicted.ndim
                else f"is {type(predictions).__name__}"
            )
            raise OptsplitError(
                f"model {given}. Pass an estimator, or one prediction for each of the "
                f"{len(tested):,} test rows, in their order."
            )
        return predicted[tested.searchsorted(self._positions[self.is_test])]

    def _count_decisive(self, metric: Metric) -> int:
        """The units on which a perfect score rests: for a ranking, those of the rarer outcome."""
        owners, codes = self.owners[self.is_test], self.tested.codes
        if metric.need == "scores" and codes is not None:
            rarer = 1 if self.truth.kind == "survival" else np.bincount(codes).argmin()
            owners = owners[codes == rarer]
        return len(np.unique(owners))

    @cached_property
    def _outcome(self) -> Outcome:
        return panel.outcome_of(self.prepared.table, self.prepared.roles, None)

    @cached_property
    def _panel(self) -> list[Guess]:
        """The quick models' guesses at every row, made as the split made them: test is one fold."""
        table, roles, options = self.prepared.table, self.prepared.roles, self.prepared.options
        if options.method == "random":
            return []
        n_others = int(np.clip(round(1 / self.is_test.mean()), 2, MOST_FOLDS)) - 1
        folds = np.where(self.is_test, n_others, self.owners % n_others)
        space = Space.of(
            Balance.PREDICTORS, roles.balanced(table.profiles), table.profiles, table.n_rows
        )
        outcome = self._outcome
        found = panel.predict(
            table, roles, options.degree, outcome, space.points(table), self.units, folds
        )
        mean = np.broadcast_to(outcome.values.mean(axis=0), outcome.values.shape)
        return [self._as_guess(each) for each in (*found[::-1], mean)]

    def _as_guess(self, predicted: Array) -> Guess:
        """From the form of the outcome's values."""
        truth, predicted = self.truth, predicted.astype(float)
        if truth.kind == "survival":
            return Guess(scores=predicted[:, 0])
        if truth.codes is None:
            return Guess(values=truth.y.mean() + truth.y.std() * predicted[:, 0])
        columns = self._outcome.shown_among(truth.codes)
        chances = predicted.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
        if truth.kind == "two classes":
            columns, chances = np.append(columns, 1 - columns), np.hstack([chances, 1 - chances])
        return Guess.from_chances(chances, columns, truth)
