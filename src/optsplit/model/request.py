"""Check the columns that a call names, and settle their roles."""

from collections.abc import Mapping

from optsplit.common import limits
from optsplit.common.errors import OptsplitError
from optsplit.frames.column import Kind
from optsplit.frames.frame import Header
from optsplit.frames.profile import CONSTANT, FREE_TEXT, IDENTIFIER, ROW_COUNTER, Profile
from optsplit.model import functions
from optsplit.model.expression import Expression
from optsplit.model.formula import Formula
from optsplit.model.names import Scope
from optsplit.model.roles import Roles, columns_of
from optsplit.options import CONSTRAINTS, Options

EVENT_CODES = ((0, 1), (1, 2), (1, 1))  # the least and the greatest, as R reads them
EARLIER_LABELS = "earlier labels; to hold them, name this column as keep"


class Request:
    """The columns that a call names, checked against the header before any row is read."""

    def __init__(self, header: Header, options: Options) -> None:
        self.header, self.options = header, options
        self.groupings = header.groupings(options.groups)
        self.constraints = {"groups": tuple(dict.fromkeys(sum(self.groupings, ())))} | {
            name: header.resolve(getattr(options, name), name)
            for name in CONSTRAINTS
            if name != "groups"
        }
        for name in ("time", "weights", "keep"):
            if len(self.constraints[name]) > 1:
                raise OptsplitError(f"{name} takes one column, not several.")
        self.formula = None
        self.responses = header.resolve(options.target, "target")
        self.expressions = {key: Expression(key, (key,)) for key in header.keys}
        if options.target is not None and not self.responses:
            raise OptsplitError("target is empty. Name the response, or leave target out.")
        written: list[str] = []
        if options.formula is not None:
            scope = Scope(header, functions.built_in(), functions.SAFE, options.namespace)
            self.formula = Formula(options.formula, scope)
            self.responses = tuple(self.formula.responses)
            self.expressions |= self.formula.expressions
            written = [key for each in self.formula.expressions.values() for key in each.keys]
        self.excluded = header.resolve(options.exclude, "exclude")
        self.response_keys = [
            key for label in self.responses for key in self.expressions[label].keys
        ]
        for name, keys in (("exclude", self.excluded), ("keep", self.constraints["keep"])):
            for key in set(keys) & set(self.response_keys):
                raise OptsplitError(f"{key!r} is the response, so it cannot be in {name}.")
        taken = {*self.response_keys, *self.excluded}
        taken.update(*(keys for name, keys in self.constraints.items() if name != "strata"))
        has_dot = self.formula is None or self.formula.has_dot
        self.others = [key for key in header.keys if has_dot and key not in taken]
        self.candidates = list(dict.fromkeys([*self.others, *written, *self.response_keys]))
        self.keys = list(dict.fromkeys(sum(self.constraints.values(), tuple(self.candidates))))
        if not self.responses:
            self._refuse_model_options()

    def _refuse_model_options(self) -> None:
        options = self.options
        for name in ("degree", "criterion", "direction", "family", "estimator"):
            value = getattr(options, name)
            if value is not getattr(Options, name) and value != getattr(Options, name):
                raise OptsplitError(f"{name} needs a response. Pass a target or a formula.")
        if options.method == "spxy":
            raise OptsplitError("method='spxy' needs a response. Pass a target or a formula.")

    def conversions(self, profiles: Mapping[str, Profile]) -> dict[str, Kind]:
        """The columns to read as another kind. Constraints, and what code reads, stay as is."""
        written = self.formula.expressions.values() if self.formula else ()
        fixed = {key for each in written if each.code is not None for key in each.keys}
        fixed.update(*self.constraints.values())
        named = {*self.responses, *(each.label for each in written)}
        kinds = {key: profiles[key].truer_kind() for key in self.candidates if key not in fixed}
        return {
            key: kind
            for key, kind in kinds.items()
            if kind and not (kind == "category" and key in named)
        }

    def assign(self, profiles: Mapping[str, Profile]) -> Roles:
        """Settle the roles, given a profile of each of `candidates`."""
        reasons = {key: _why_carried(profiles[key]) for key in self.others}
        carried = {key: reason for key, reason in reasons.items() if reason}
        if len(carried) == len(self.others):  # a count that is all there is must be a predictor
            carried = {key: why for key, why in carried.items() if why != ROW_COUNTER}
        dot = [key for key in self.others if key not in carried]
        terms = self.formula.terms(dot) if self.formula else [(), *((key,) for key in dot)]
        is_survival = bool(self.formula and self.formula.is_survival)
        if is_survival:  # the baseline takes the intercept's place, whatever the formula says
            terms = [(), *filter(None, terms)]
        predictors = dict.fromkeys(label for term in terms for label in term)
        for label in predictors.keys() & set(self.responses):
            raise OptsplitError(f"{label!r} is on both sides of the formula. Remove one.")
        expressions = {label: self.expressions[label] for label in (*predictors, *self.responses)}
        used = dict.fromkeys(key for each in expressions.values() for key in each.keys)
        for key in used:
            if key in self.excluded:
                raise OptsplitError(f"{key!r} is both in the formula and in exclude. Choose one.")
            check_usable(key, profiles[key])
        for expression in expressions.values():
            for key in (key for key in expression.keys if profiles[key].kind == "embedding"):
                self._check_embedding(key, profiles[key].width, expression)
        carried = {key: why for key, why in carried.items() if key not in used}
        constraints = self.constraints, self.groupings
        texts = [
            key for key in sorted({*carried, *used}) if profiles[key].why_useless() == FREE_TEXT
        ]
        taken = set(used).union(self.excluded, *self.constraints.values())
        others = [
            key
            for key in sorted(self.header.keys.keys() - taken)
            if carried.get(key) not in (EARLIER_LABELS, CONSTANT)
        ]
        return Roles(
            self.responses,
            tuple(terms),
            expressions,
            *constraints,
            list(used),
            carried,
            texts,
            others,
            is_survival,
        )

    def _check_embedding(self, key: str, width: int, use: Expression) -> None:
        limits.check(width, limits.COLUMNS, f"numbers in each list of {key!r}", "Exclude it.")
        is_constraint = any(key in keys for keys in self.constraints.values())
        if use.code is not None or use.label in self.responses or is_constraint:
            raise OptsplitError(
                f"Column {key!r} holds lists of numbers, so it can only be a predictor, as it is. "
                "Unnest it for any other use."
            )
        for name in (name for name in self.keys if name.startswith(f"{key}[")):
            raise OptsplitError(f"Column {name!r} is named like a part of {key!r}. Rename it.")


def _why_carried(profile: Profile) -> str | None:
    levels = set(profile.levels) if profile.levels is not None and len(profile.levels) < 4 else None
    if levels in ({"train", "test"}, {"train", "validation", "test"}):
        return EARLIER_LABELS
    return profile.why_useless()


def check_usable(key: str, profile: Profile) -> None:
    if profile.kind == "nested":
        raise OptsplitError(f"Column {key!r} holds nested values. Unnest it, or leave it out.")
    if profile.kind == "category" and profile.levels is None:
        raise OptsplitError(f"Column {key!r} has too many levels to model. Leave it out.")
    if profile.present and float("inf") in (profile.high, -profile.low):
        raise OptsplitError(
            f"Column {key!r} holds an infinite value. Replace it with a missing value or a "
            "finite one, or exclude the column."
        )
    if profile.present and max(profile.high, -profile.low) > limits.MAGNITUDE:
        raise OptsplitError(
            f"Column {key!r} holds a value beyond ±{limits.MAGNITUDE:.0e}, too large to compute "
            "with. Rescale the column, or exclude it."
        )


def check_prepared(roles: Roles, profiles: Mapping[str, Profile]) -> None:
    """Check what the formula has computed, and the responses."""
    for label, expression in roles.expressions.items():
        for name in columns_of(label, profiles) if expression.code is not None else ():
            check_usable(label, profiles[name])
    if roles.is_survival:
        _check_survival(roles.responses[0], roles.responses[1], profiles)
    for name in roles.response_columns(profiles):
        profile = profiles[name]
        if not profile.present:
            raise OptsplitError(f"The response {name!r} has no values. Choose another column.")
        is_text = profile.kind == "category" and profile.present > 20
        if is_text and profile.why_useless() in (IDENTIFIER, FREE_TEXT):
            raise OptsplitError(
                f"The response {name!r} is text with a new value in most rows, so it has no "
                "classes to share out. If it holds numbers, convert it to a numeric type."
            )


def _check_survival(time: str, event: str, profiles: Mapping[str, Profile]) -> None:
    if time not in profiles or profiles[time].kind not in ("number", "time"):
        raise OptsplitError(f"Surv: the time {time!r} must be numbers or durations. Convert it.")
    status = profiles.get(event)
    if not (status and status.at_most_two_values and (status.low, status.high) in EVENT_CODES):
        raise OptsplitError(
            f"Surv: the event {event!r} must be false or true, 0 or 1, or 1 or 2, and "
            f"sometimes happen. Say which value is the event, as in Surv({time}, status == 'dead')."
        )
