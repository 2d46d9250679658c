"""From a revised draft to its record."""

from cbr_xai.arrays import Indices, Matrix
from cbr_xai.cycle.job import Draft
from cbr_xai.problem.query import Query
from cbr_xai.reasons.record import agreement_of, attribution_of, reasons_of
from cbr_xai.records import METHOD, Record
from cbr_xai.records.codes import WIDENINGS
from cbr_xai.search.record import changes_of, front_of, options_of, search_of
from cbr_xai.tables.distance import differs


def record_of(
    draft: Draft, places: Indices, obstacle: str | None, semifactual: tuple[Matrix, Matrix]
) -> Record:
    """The record, but for what the retain phase fills in."""
    query, job, advice, reasons = draft.query, draft.job, draft.advice, draft.found.reasons
    options, listed = options_of(advice.pool, places), reasons_of(reasons)
    return {
        "id": 0,
        "subject": None,
        "created": "",
        "origin": "query",
        "problem": query.problem.id,
        "state": 0,
        "question": job.question,
        "instance": job.instance,
        "task": query.problem.spec.task,
        "prediction": query.problem.decision.prediction(query.output),
        "cutoff": query.problem.decision.cutoff(query.output),
        "adverse": query.problem.adverse(query.output),
        "goal": query.goal.words,
        "goal_range": query.goal.range,
        "attribution": attribution_of(reasons, differs(query.x, advice.pool.rows[places[:1]])),
        "reasons": listed,
        "counterfactuals": options,
        "no_counterfactual_reason": obstacle,
        "semifactual": changes_of(query, *semifactual, ["mdn"])[0] if len(semifactual[0]) else None,
        "front": front_of(advice),
        "search": search_of(advice, places, draft.found.selection),
        "agreement": agreement_of(reasons, listed, options[0]["support"] if options else None),
        "neighbours": [
            {"id": case.id, "distance": distance}
            for case, distance in zip(job.cases, job.distances, strict=True)
        ],
        "history": [],
        "run": "full" if draft.full else "widened" if draft.widened_by else "quick",
        "widened_by": list(draft.widened_by),
        "widened": [WIDENINGS[code] for code in draft.widened_by],
        "learned": draft.should_retain,
        "warnings": [] if query.problem.images else _warnings(query),
        "cost": query.cost,
        "method": METHOD,
    }


def _warnings(query: Query) -> list[str]:
    warnings = []
    for feature, code in zip(query.schema.features, query.x.tolist(), strict=True):
        if feature.kind == "category" and code >= feature.known:
            trouble = "is a category that the reference table does not have"
        elif feature.kind != "category" and (code < feature.low or code > feature.high):
            trouble = "is outside the range of the reference table"
        else:
            continue
        warnings.append(f"{feature.name}: {query.instance[feature.name]!r} {trouble}.")
    return warnings + query.problem.rules.structure.contradictions(query.x)
