"""Why there is no counterfactual: search once more without the rules, and see which it breaks."""

from cbr_xai.models.tasks import Task, gather
from cbr_xai.search.advice import Advice
from cbr_xai.search.polish import polish


def diagnose(advice: Advice) -> Task[str]:
    query = advice.query
    wanted = f"the wanted outcome ({query.goal.words})"
    if not advice.needed:
        return f"The row already has {wanted}."
    if query.problem.rules.names or query.frozen:
        free = Advice(query.unruled(), (), advice.pool.rejected)
        yield from free.open()
        yield from gather([free.combine(), free.generate(["unlike"], query.x)])
        pool = free.pool
        for _ in range(3 if len(pool) else 0):
            yield from polish(pool, {int(pool.objectives().argmin()): False}, free.moves, [120])
        if rules := query.limits.broken(pool.rows[pool.options(pool.objectives(), 1)]):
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
