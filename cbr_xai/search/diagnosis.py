"""Why there is no counterfactual: search once more without the rules, and see which it breaks."""

import numpy as np

from cbr_xai.durability.forecast import CERTAIN
from cbr_xai.durability.retraining import Retraining
from cbr_xai.models.tasks import Task
from cbr_xai.search.advice import Advice
from cbr_xai.search.opening import open_search
from cbr_xai.search.parameters import SEARCH


def diagnose(advice: Advice) -> Task[str]:
    query = advice.query
    wanted = f"the wanted outcome ({query.goal.words})"
    if query.goal.reached(query.output[None])[0]:
        return f"The row already has {wanted}."
    if query.problem.rules.names or query.frozen:
        # With durability certain and no reasons to follow, the best candidate is the nearest.
        outcomes = range(len(query.problem.decision.labels or "ab"))
        certain = Retraining(0, "variation", {str(outcome): CERTAIN for outcome in outcomes})
        opening = yield from open_search(query.unruled(), (), certain, advice.pool.rejected)
        free = Advice(opening, np.zeros(len(query.x)))
        yield from free.combine(SEARCH.quick_each)
        yield from free.generate(["unlike"])
        yield from free.polish(SEARCH.deep_rounds)
        if rules := query.limits.broken(free.pool.rows[free.pool.leaders(free.pool.values(), 1)]):
            return (
                f"No allowed change was found that gives {wanted}. "
                f"The smallest change that would is ruled out by: {'; '.join(rules)}."
            )
    if advice.pool.rejected:
        return f"Apart from the advice that was rejected, no change was found that gives {wanted}."
    if not query.wanted.any():
        return (
            f"No change within the ranges seen was found that gives {wanted}, "
            "and the model gives it to none of the reference rows."
        )
    return f"The generators that ran found no change within the ranges seen that gives {wanted}."
