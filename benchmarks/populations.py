"""Large tables with a real signal: a sample of each is split, and fresh rows give the truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from common import public

SYNTHETIC_ROWS = 100_000
FRESH_ROWS = 20_000


@dataclass(frozen=True)
class Population:
    frame: pd.DataFrame  # the response is the column y
    sampled: int = 1000

    @property
    def has_classes(self):
        return self.frame.y.dtype == bool

    def draw(self, seed, rows=None):
        """The sample as a frame; x and y of the sample and, below it, of the fresh rows."""
        rows = rows or self.sampled
        order = np.random.default_rng(seed).permutation(len(self.frame))
        drawn = self.frame.iloc[order[: rows + FRESH_ROWS]].reset_index(drop=True)
        x = pd.get_dummies(drawn.drop(columns="y"), drop_first=True).to_numpy(float)
        return drawn[:rows], (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-12), drawn.y.to_numpy()


def _real(source, response, leave_out=()):
    frame = public(*source.split("/")).drop(columns=list(leave_out)).dropna()
    return frame.rename(columns={response: "y"})


def _is(frame, value):
    return frame.assign(y=frame.y == value)


def numbers():
    """A † marks those that no setting was tuned on."""
    rng = np.random.default_rng(0)
    u, z = rng.random((SYNTHETIC_ROWS, 5)), rng.normal(size=(SYNTHETIC_ROWS, 4))
    friedman = (
        10 * np.sin(np.pi * u[:, 0] * u[:, 1]) + 20 * (u[:, 2] - 0.5) ** 2 + u[:, 3:] @ [10, 5]
    )
    quadratic = z[:, 0] + z[:, 1] * z[:, 2] + 0.5 * z[:, 3] ** 2
    flights = public("nycflights13", "flights").rename(columns={"air_time": "y"})
    many_levels = ["country", "agent", "company", "arrival_date"]
    frames = {
        "Friedman": _frame(u, friedman + rng.normal(size=SYNTHETIC_ROWS)),
        "t(3) errors": _frame(z, quadratic + rng.standard_t(3, SYNTHETIC_ROWS)),
        "diamonds": _real("ggplot2/diamonds", "price", ["x", "y", "z"]),
        "hotel_rates": _real("modeldata/hotel_rates", "avg_price_per_room", many_levels),
        "flights, air time": flights[["distance", "dep_delay", "hour", "month", "y"]].dropna(),
        "CPS1988, log wage": _real("AER/CPS1988", "wage").assign(y=lambda wages: np.log(wages.y)),
        "BudgetFood †": _real("Ecdat/BudgetFood", "wfood"),
        "Computers †": _real("Ecdat/Computers", "price"),
    }
    return {name: Population(frame) for name, frame in frames.items()}


def classes():
    """A † marks those that no setting was tuned on."""
    rng = np.random.default_rng(1)
    z = rng.normal(size=(SYNTHETIC_ROWS, 10))
    weak = z[:, :3] @ [0.4, 0.3, 0.2] + rng.logistic(size=SYNTHETIC_ROWS) > 0
    flights = public("nycflights13", "flights").dropna(subset="arr_delay")
    late = flights[["month", "hour", "distance", "origin", "carrier"]]
    lending = _real("modeldata/lending_club", "Class", ["sub_grade", "addr_state"])
    crashes = _real("DAAG/nassCDS", "dead", ["weight", "abcat", "injSeverity", "caseid"])
    return {
        "weak signal": Population(_frame(z, weak)),
        "Default": Population(_is(_real("ISLR/Default", "default"), "Yes"), 1500),
        "lending_club": Population(_is(lending, "bad"), 1500),
        "flights, late": Population(late.assign(y=flights.arr_delay > 15)),
        "mlc_churn": Population(_is(_real("modeldata/mlc_churn", "churn", ["state"]), "yes")),
        "HealthInsurance †": Population(_is(_real("AER/HealthInsurance", "insurance"), "no")),
        "nassCDS †": Population(_is(crashes, "dead"), 1500),
    }


def _frame(x, y):
    return pd.DataFrame(x).add_prefix("x").assign(y=y)
