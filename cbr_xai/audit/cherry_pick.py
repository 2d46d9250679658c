"""Was the flattering story picked? Run the whole default panel, and compare it with the answers."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from cbr_xai.audit.models import Models
from cbr_xai.audit.repeated import repeated
from cbr_xai.audit.replay import recompute
from cbr_xai.cycle.job import Job, predicted
from cbr_xai.errors import CbrXaiError, InputError
from cbr_xai.metrics.checks import whole_number
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.settings import Settings
from cbr_xai.records import Json, Record, digest
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.entries import Filter
from cbr_xai.store.reading import EVERYTHING

_MAIN = 3  # how many reasons count as the main ones
_NAMED = 0.1  # the least share of all that holds the row back, for a feature to be named
_LEADING = 0.15  # and for it to lead in the whole panel's consensus
_BURIED = 0.25  # an answer that gives a feature less than this part of that share leaves it out
_HABIT = (3, 1 / 3)  # hidden in so many answers, and in this part of those that it should lead
_SENSITIVE = (2, 1 / 5)  # the same for a protected or immutable feature
_KINDS = ("protected", "immutable", "other")


def cherry_pick(models: Models, sample: int, seed: int, period: Filter = EVERYTHING) -> Json:
    chosen = _sample(models.store, whole_number(sample, "sample"), seed, period)
    if not chosen:
        raise InputError("There is no record to check. `cbr-xai audit list` shows the records.")
    checked, skipped = [], dict[int, CbrXaiError]()
    for record in models.store.get_many(chosen).values():
        problem = models.problem(record["problem"])
        result = problem if isinstance(problem, CbrXaiError) else _check(problem, record)
        if isinstance(result, CbrXaiError):
            skipped[record["id"]] = result
        else:
            checked.append(result)
    if not checked:
        raise next(reversed(skipped.values()))
    newest = models.store.spec(max(each["problem"] for each in checked))
    features = sorted(
        _features(checked, newest.policy),
        key=lambda f: (_KINDS.index(f["kind"]), -len(f["hidden_in"]), -len(f["left_out_in"])),
    )
    return {
        "ok": not any(feature["fails"] for feature in features),
        "checked": len(checked),
        "seed": seed,
        "panel": newest.panel["explainers"],
        "features": features,
        "differing": [
            {key: each[key] for key in ("id", "subject", "given", "whole_panel", "hidden")}
            for each in checked
            if set(each["given"]) != set(each["whole_panel"]) or each["hidden"]
        ],
        "skipped": [{"id": number, "reason": str(error)} for number, error in skipped.items()],
        **repeated(models.store, period),
    }


def _sample(store: CaseBase, size: int, seed: int, period: Filter) -> list[int]:
    """Up to half are answers under settings of their own; then queries, then populated cases."""
    own, queries, populated = list[int](), list[int](), list[int]()
    for record in store.records(period):
        plain = queries if record["origin"] == "query" else populated
        (own if record["question"]["settings"] else plain).append(record["id"])
    own, queries, populated = (
        heapq.nsmallest(size, ids, key=lambda number: digest([seed, number]))
        for ids in (own, queries, populated)
    )
    half = (size + 1) // 2
    return sorted([*own[:half], *queries, *own[half:], *populated][:size])


def _check(problem: Problem, record: Record) -> Json | CbrXaiError:
    question, default = record["question"], Settings()
    job = Job(record["instance"], question | {"full": True, "settings": default.to_dict()})
    (ready,) = predicted(problem, [job])
    answer = recompute(problem, [ready])[0] if isinstance(ready, Job) else ready
    if isinstance(answer, CbrXaiError):
        return answer
    direction = answer["attribution"]["direction"]
    rules = problem.rules
    fields = dict(
        zip(problem.schema.names, map(rules.field_names.__getitem__, rules.fields), strict=True)
    )
    told = _shares(record["attribution"]["values"], record["attribution"]["direction"], fields)
    given = (fields.get(reason["feature"], reason["feature"]) for reason in record["reasons"])
    told = {name: told.get(name, 0.0) for name in given}
    consensus = _shares(answer["attribution"]["values"], direction, fields)
    faithful = [each for each in answer["attribution"]["explainers"] if each["weight"] > 0]
    named = defaultdict(list)
    for each in faithful:
        for feature in _top(_shares(each["values"], direction, fields), _NAMED):
            named[feature].append(each["name"])
    leading = [f for f in _top(consensus, _LEADING) if 2 * len(named.get(f, ())) >= len(faithful)]
    hidden = [f for f in leading if told.get(f, 0.0) < _BURIED * consensus[f]]
    settings = problem.settings.changed(question["settings"])
    return {
        "id": record["id"],
        "subject": record["subject"],
        "problem": problem.id,
        "given": list(told)[:_MAIN],
        "whole_panel": [reason["feature"] for reason in answer["reasons"][:_MAIN]],
        "left_out": {f: by for f, by in named.items() if f not in told or f in hidden},
        "leading": leading,
        "protected": {rules.field_names[field] for field in rules.fields[rules.protected]},
        "hidden": hidden,
        "steered": bool({"explainers", "aggregation"} & settings.since(default).keys()),
    }


def _shares(
    values: Mapping[str, float], direction: int, fields: Mapping[str, str]
) -> dict[str, float]:
    """Each field's part of all that holds the row away from its goal."""
    summed = defaultdict[str, float](float)
    for name, value in values.items():
        summed[fields[name]] += direction * value
    against = {name: value for name, value in summed.items() if value > 0}
    total = sum(against.values())
    return {name: value / total for name, value in against.items()}


def _top(shares: Mapping[str, float], least: float) -> list[str]:
    return [
        name for name in heapq.nlargest(_MAIN, shares, shares.__getitem__) if shares[name] >= least
    ]


def _features(checked: Sequence[Json], policy: Json) -> Iterator[Json]:
    """One slip is what a quick answer costs. A habit is not, and neither is a chosen panel."""
    for name in dict.fromkeys(name for each in checked for name in each["left_out"]):
        kind = next((kind for kind in _KINDS if name in policy.get(kind, ())), "other")
        left_out = [each for each in checked if name in each["left_out"]]
        kind = "protected" if any(name in each["protected"] for each in left_out) else kind
        hidden = [each for each in left_out if name in each["hidden"]]
        leads = sum(name in each["leading"] for each in checked)
        fewest, part = _HABIT if kind == "other" else _SENSITIVE
        yield {
            "feature": name,
            "kind": kind,
            "named_by": sorted({by for each in left_out for by in each["left_out"][name]}),
            "left_out_in": [each["id"] for each in left_out],
            "leads": leads,
            "hidden_in": [each["id"] for each in hidden],
            "fails": len(hidden) >= max(fewest, part * leads)
            or any(each["steered"] for each in hidden),
        }
