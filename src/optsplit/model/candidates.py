"""The terms that the search may choose from, and the columns of each factor."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from optsplit.common import limits
from optsplit.common.arrays import Array
from optsplit.frames.column import Columns
from optsplit.frames.profile import Profile
from optsplit.model.formula import FEWER_TERMS, Term
from optsplit.model.roles import Roles, columns_of

INTERACTING_LEVELS = 50  # beyond this, the automatic expansion takes only the main effect
MODELLED_LEVELS = 500  # beyond this, or the above, only the commonest get their own parameter
POOLED_LEVELS = 100


@dataclass(frozen=True)
class Factor:
    """The columns that one variable contributes to a term."""

    names: tuple[str, ...]
    profiles: tuple[Profile, ...]
    power: int = 1
    marks_missing: bool = False
    is_raw: bool = False  # in its own units, for an estimator
    is_pooled: bool = False  # the rarer levels share one indicator
    slots: Array | None = None  # for a category, each code's indicator; the last is for missing

    @classmethod
    def of(cls, label: str, profiles: Mapping[str, Profile], most_levels: int) -> Factor:
        names = tuple(columns_of(label, profiles))
        factor = cls(names, tuple(profiles[name] for name in names))
        first = factor.profiles[0]
        if first.counts is None:
            return factor
        counts = np.append(first.counts, first.missing)
        rank = np.argsort(np.argsort(-counts, kind="stable"))
        kept = used = int(np.count_nonzero(counts))
        if kept > most_levels:  # where even the commonest are rare, few are worth a column
            is_sparse = counts[rank < POOLED_LEVELS].sum() < counts.sum() / 2
            kept = 1 + POOLED_LEVELS // (5 if is_sparse else 1)
        return replace(factor, slots=np.minimum(rank, kept - 1), is_pooled=kept < used)

    @property
    def n_levels(self) -> int:
        return 0 if self.slots is None else int(self.slots.max()) + 1

    @property
    def is_coded(self) -> bool:
        """Whether its columns are indicators. To patsy, a boolean is a category."""
        is_boolean = self.profiles[0].kind == "boolean" and len(self.names) == 1
        return self.slots is not None or (is_boolean and not self.marks_missing)

    def width(self, centred: bool) -> int:
        if self.is_coded:
            return (self.n_levels or 2) - centred
        return 1 if self.marks_missing else len(self.names)

    @property
    def units(self) -> list[float]:
        """What 1 stands for in each of its centred columns."""
        return (
            [1.0] * self.width(True)
            if self.is_coded
            else [each.sd or 1.0 for each in self.profiles]
        )

    def write(self, chunk: Columns, centred: bool, out: Array) -> None:
        """Fill one row of `out` for each column. `centred` is allowed beside the term's margin."""
        if self.marks_missing:
            out[0] = chunk[self.names[0]].missing
        elif self.slots is not None:
            out[:] = (
                self.slots[chunk[self.names[0]].values]
                == np.arange(centred, self.n_levels)[:, None]
            )
        elif self.is_coded:
            out[-1] = np.nan_to_num(chunk[self.names[0]].values, nan=self.profiles[0].mean)
            out[:-1] = 1 - out[-1]
        elif self.is_raw:
            for row, name, profile in zip(out, self.names, self.profiles, strict=True):
                row[:] = np.nan_to_num(chunk[name].values, nan=profile.mean) ** self.power
        else:
            for row, name, profile in zip(out, self.names, self.profiles, strict=True):
                scaled = profile.standardise(chunk[name].values)
                shift = profile.mean / (profile.sd if profile.varies else 1.0)
                # (scaled + shift) ** power, less its constant where that would swamp the rest
                row[:] = scaled
                for k in range(self.power - 1, 0, -1):
                    row += math.comb(self.power, k) * shift ** (self.power - k)
                    row *= scaled
                if not centred:
                    row += shift**self.power


class Working(Protocol):
    """A likelihood as weighted least squares: its deviance is `offset` plus the sum of squares."""

    @property
    def offset(self) -> float: ...

    def __call__(self, chunk: Columns) -> tuple[Array, Array]:
        """Each row's response and weight."""


@dataclass(frozen=True)
class Candidates:
    """The terms that the search may choose from, sorted by degree as R does."""

    terms: tuple[Term, ...]
    factors: Mapping[str, Factor]
    responses: tuple[Factor, ...]
    required: tuple[str, ...]  # rows that lack one of these columns are left out of the fit
    powers: Mapping[str, str]  # the label of each automatic power, and of its variable
    notes: tuple[str, ...] = ()
    working: Working | None = None  # stands in for the responses

    @property
    def main_effects(self) -> list[Term]:
        """With the intercept."""
        return [
            term for term in self.terms if len(term) < 2 and self.powers.keys().isdisjoint(term)
        ]

    def only(self, terms: Collection[Term]) -> Candidates:
        wanted = set(terms)
        return replace(self, terms=tuple(term for term in self.terms if term in wanted))

    @classmethod
    def for_every_row(
        cls, roles: Roles, profiles: Mapping[str, Profile], degree: int | None
    ) -> Candidates:
        """The formula's terms, or else the main effects, with missing values filled in."""
        return cls.of(roles, profiles, degree or 1, is_automatic=False, impute=True)

    @classmethod
    def of(
        cls,
        roles: Roles,
        profiles: Mapping[str, Profile],
        degree: int,
        is_automatic: bool,
        impute: bool,
    ) -> Candidates:
        most = INTERACTING_LEVELS if is_automatic else MODELLED_LEVELS
        most = max(most, POOLED_LEVELS + 1)
        factors = {label: Factor.of(label, profiles, most) for label in roles.predictors}
        responses = tuple(
            Factor.of(label, profiles, POOLED_LEVELS + 1) for label in roles.responses
        )
        notes = [
            f"Only the {factor.n_levels - 1} commonest values of {label!r} count as parameters."
            for label, factor in factors.items()
            if factor.is_pooled
        ]
        terms, powers = list(roles.terms), {}
        for exponents in _monomials(factors, degree):
            term = []
            for label, power in exponents.items():
                term.append(label if power == 1 else f"I({label}**{power})")
                if term[-1] not in factors:
                    factors[term[-1]], powers[term[-1]] = (
                        replace(factors[label], power=power),
                        label,
                    )
            terms.append(tuple(term))
        required = [name for factor in responses for name in factor.names]
        for label in roles.predictors:
            factor = factors[label]
            if not impute:
                required += [name for name in factor.names if profiles[name].missing]
            elif factor.profiles[0].missing and factor.slots is None:
                factors[f"missing({label})"] = replace(factor, marks_missing=True)
                terms.append((f"missing({label})",))
        distinct = {frozenset(term): term for term in reversed(terms)}
        terms = [term for term in dict.fromkeys(terms) if distinct[frozenset(term)] == term]
        limits.check(len(terms), limits.TERMS, "candidate terms", FEWER_TERMS)
        return cls(
            tuple(sorted(terms, key=len)), factors, responses, tuple(required), powers, tuple(notes)
        )


def _monomials(factors: Mapping[str, Factor], degree: int) -> list[Counter[str]]:
    """All products up to `degree`. Only a number with more than two values has powers."""
    if degree == 1:
        return []
    labels = [
        label
        for label, factor in factors.items()
        if max(factor.n_levels, len(factor.names)) <= INTERACTING_LEVELS and not factor.is_pooled
    ]
    has_powers = {
        label
        for label in labels
        if factors[label].slots is None
        and len(factors[label].names) == 1
        and not factors[label].profiles[0].at_most_two_values
    }
    limits.check(
        math.comb(len(labels) + degree, degree), limits.TERMS, "candidate terms", FEWER_TERMS
    )
    products = (
        Counter(chosen)
        for size in range(1, degree + 1)
        for chosen in itertools.combinations_with_replacement(labels, size)
    )
    return [
        each for each in products if all(n == 1 or label in has_powers for label, n in each.items())
    ]
