"""Parse a formula into terms. The only module that knows patsy."""

import ast
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

lazy import patsy
lazy import patsy.builtins
lazy from patsy.parse_formula import parse_formula

from optsplit.common import limits
from optsplit.common.errors import OptsplitError
from optsplit.model.expression import Expression
from optsplit.model.names import Scope

type Term = tuple[str, ...]  # the labels of its factors; the intercept is ()
FEWER_TERMS = "Use a lower degree, exclude columns, or write a smaller formula."
SURVIVAL = re.compile(r"Surv\s*\(")
QUOTED = re.compile(r"""`([^`]*)`|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|(\^)""")


def patsy_functions() -> dict[str, Any]:
    return {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__}


def _as_python(match: re.Match[str]) -> str:
    """R's backticks and ^, outside strings, in the spelling that patsy reads."""
    backticked, string, _ = match.groups()
    return f"Q({backticked!r})" if backticked is not None else string or "**"


class Formula:
    """A parsed formula. `expressions` holds every factor that it spells out, by label."""

    def __init__(self, text: str, scope: Scope) -> None:
        self.text = QUOTED.sub(_as_python, text).replace("\n", " ")
        self.scope = scope
        self.expressions: dict[str, Expression] = {}
        self.has_dot = False
        self._labels: dict[int, str] = {}
        if "~" not in QUOTED.sub("", text):
            raise OptsplitError(
                f"The formula {text!r} has no '~'. Write 'y ~ a + b', or '~ a + b' for no "
                f"response. To name only the response, pass target={text!r}."
            )
        try:
            *left, self._right = parse_formula(self.text).args
        except patsy.PatsyError as error:
            raise self._error(error.message, error.origin) from None
        except Exception as error:  # the tokenizer's own errors have no common base
            raise OptsplitError(f"The formula {text!r} cannot be read: {error}.") from None
        self.responses: list[str] = []
        self.is_survival = any(SURVIVAL.match(self._written(node)) for node in left if node.token)
        for node in left:
            self.responses = self._survival(node) if self.is_survival else self._responses(node)
        self._read_factors(self._right)

    def _responses(self, node: Any) -> list[str]:
        self._read_factors(node)
        terms = _Expansion(self, ()).terms(node)
        if not terms or any(len(term) != 1 for term in terms):
            raise self._error("Left of '~', name the responses: y, or y1 + y2", node.origin)
        return [term[0] for term in terms]

    def _survival(self, node: Any) -> list[str]:
        """The labels of the time and the event in Surv(time, event)."""
        try:
            call = ast.parse(self._written(node), mode="eval").body
        except SyntaxError:
            call = None
        given: dict[str | None, ast.expr] = {}
        if isinstance(call, ast.Call) and len(call.args) + len(call.keywords) == 2:
            given |= zip(("time", "event"), call.args, strict=False)
            given |= {each.arg: each.value for each in call.keywords}
        if given.keys() != {"time", "event"}:
            why = "Write Surv(time, event). Late entry and interval censoring are not fitted"
            raise self._error(why, node.origin)
        return [self._parse(ast.unparse(given[name]), node) for name in ("time", "event")]

    def _written(self, node: Any) -> str:
        return self.text[node.token.origin.start : node.token.origin.end].strip()

    def _parse(self, written: str, node: Any) -> str:
        """Add the expression, and return its label."""
        try:
            expression = Expression.parse(written, self.scope)
        except OptsplitError as error:
            raise self._error(str(error).removeprefix("formula: "), node.origin) from None
        self.expressions[expression.label] = expression
        return expression.label

    def _error(self, message: str, origin: Any) -> OptsplitError:
        place = f"\n{origin.caretize(indent=4)}" if origin is not None else f"\n    {self.text}"
        end = "" if message.endswith((".", "?")) else "."
        return OptsplitError(f"Error in the formula: {message}{end}{place}")

    def _read_factors(self, root: Any) -> None:
        pending = [root]
        while pending:
            node = pending.pop()
            pending.extend(reversed(node.args))
            if node.type != "PYTHON_EXPR":
                continue
            if (written := self._written(node)) == ".":
                self.has_dot = True
            else:
                self._labels[id(node)] = self._parse(written, node)

    def terms(self, dot: Sequence[str]) -> list[Term]:
        """The right-hand terms, with the intercept if there is one, and `dot` for '.'."""
        expansion = _Expansion(self, dot)
        terms = [term for term in expansion.terms(self._right) if term]
        return [()] * expansion.has_intercept + terms


@dataclass
class _Expansion:
    """Multiplies out the operators. patsy's own evaluator recurses, and has no '.' or limit."""

    formula: Formula
    dot: Sequence[str]
    has_intercept: bool = True

    def terms(self, node: Any) -> list[Term]:
        chain = []
        while node.type in ("+", "-") and len(node.args) == 2:
            chain.append(node)
            node = node.args[0]
        found = {frozenset(term): term for term in self._operand(node)}
        for link in reversed(chain):
            operand = link.args[1]
            if link.type == "+":
                for term in self.terms(operand):
                    found.setdefault(frozenset(term), term)
            elif operand.type in ("ONE", "ZERO"):
                self.has_intercept = operand.type == "ZERO"
            else:
                for term in self.terms(operand):
                    found.pop(frozenset(term), None)
        return list(found.values())

    def _operand(self, node: Any) -> list[Term]:
        fail: Callable[[str], OptsplitError] = lambda why: self.formula._error(why, node.origin)  # noqa: E731
        if node.type == "PYTHON_EXPR":
            label = self.formula._labels.get(id(node))
            return [(key,) for key in self.dot] if label is None else [(label,)]
        if node.type in ("ONE", "ZERO"):
            self.has_intercept = node.type == "ONE"
            return []
        if node.type == "NUMBER":
            raise fail("A number is not a term. Put arithmetic inside I(), as in I(2 * x)")
        if node.type == "~":
            raise fail("There may be only one '~'")
        if len(node.args) == 1:
            if node.type == "+":
                return self.terms(node.args[0])
            if node.args[0].type not in ("ONE", "ZERO"):
                raise fail("There is nothing to take this term from. Write '. - x' or I(-x)")
            self.has_intercept = node.args[0].type == "ZERO"
            return []
        if node.type != "**" and any(arg.type in ("ONE", "ZERO") for arg in node.args):
            raise fail("A number is not a term. Put arithmetic inside I(), as in I(1 / x)")
        left = self.terms(node.args[0])
        if node.type == "**":
            power = node.args[1].token.extra if node.args[1].token else ""
            if not str(power).isdigit() or int(power) < 1:
                raise fail("A power must be a positive whole number, or stand inside I()")
            if id(node.args[0]) in self.formula._labels:
                raise fail(f"A power of one variable is written I({left[0][0]}**{power})")
            found = left
            for _ in range(min(int(power), len(left)) - 1):
                found = _distinct([*found, *_products(found, left)])
            return found
        right = self.terms(node.args[1])
        if node.type == "/":
            outer = tuple(dict.fromkeys(itertools.chain(*left)))
            return _distinct([*left, *_products([outer], right)])
        products = _products(left, right)
        return _distinct([*left, *right, *products] if node.type == "*" else products)


def _products(left: list[Term], right: list[Term]) -> list[Term]:
    # A square lists each pair twice.
    limits.check(len(left) * len(right) // 2, limits.TERMS, "candidate terms", FEWER_TERMS)
    return [tuple(dict.fromkeys(a + b)) for a in left for b in right]


def _distinct(terms: list[Term]) -> list[Term]:
    found: dict[frozenset[str], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
    return list(found.values())
