"""AIC keeps about one useless term in six. In a large expansion, those can be most of p."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace

lazy from scipy.special import chdtrc

from optsplit.model.formula import Term
from optsplit.model.search.scores import Scorer
from optsplit.model.search.stepwise import Selection, search

MATERIAL = 1.3  # the factor by which chance must have shrunk the test part
DOUBT = 0.01


def search_expansion(
    scorer_for: Callable[[str], Scorer], main_effects: Collection[Term]
) -> Selection:
    """Search both ways from the full model, and then ask whether chance chose most of the terms.

    It did if all the terms that BIC leaves out, taken together, fit no better than noise would.
    """
    scorer = scorer_for("aic")
    found = search(scorer, "both")
    kept = search(scorer_for("aic"), "both", among=main_effects).terms
    if _gain(len(kept), found.p) < MATERIAL:
        return found
    strict = search(scorer_for("bic"), "both", set(kept), among=found.terms)
    if _gain(strict.p, found.p) < MATERIAL:
        return found
    full = found.path[0]
    statistic = scorer.gain_beyond(strict.terms)
    statistic *= 1 - (full.p + strict.p) / (2 * scorer.n)  # Bartlett's correction
    if chdtrc(scorer.q * (full.p - strict.p), statistic) < DOUBT:
        return found
    note = (
        f"AIC would keep {found.p - strict.p:,} more parameters, which together do no better than "
        "chance. direction='both' counts them."
    )
    last = strict.path[-1]._replace(score=strict.misfit + float(scorer.penalty(strict.p)))
    last = last._replace(action="drop", term="terms chosen by chance")
    return replace(strict, path=(*found.path, last), notes=(*strict.notes, note))


def _gain(smaller_p: int, larger_p: int) -> float:
    return (math.sqrt(larger_p) + 1) / (math.sqrt(smaller_p) + 1)
