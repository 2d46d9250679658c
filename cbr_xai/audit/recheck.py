"""Checking a record against the model alone, whatever method made it."""

import math
from collections.abc import Iterator
from typing import Any

from cbr_xai.errors import ModelError
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Json, Record

_NOISE = 1e-6  # relative: what another processor's arithmetic may change


def recheck(problem: Problem, record: Record) -> list[Json]:
    """The fields in which the model's own ``predict`` contradicts the prediction or the advice."""
    instance, decision = record["instance"], problem.decision
    options = {f"counterfactuals[{n}].": c for n, c in enumerate(record["counterfactuals"])}
    options |= {f"front[{n}].": c for n, c in enumerate(record["front"])}
    others = {"semifactual.": record["semifactual"]} if record["semifactual"] else {}
    claims = {"": (instance, record["prediction"])}
    claims |= {n: (instance | c["changes"], c["prediction"]) for n, c in (options | others).items()}
    rows = problem.schema.encode([row for row, _ in claims.values()])
    try:
        outputs = problem.wrapper.direct(rows)
    except ModelError as error:
        return [{"field": "prediction", "recorded": record["prediction"], "replayed": str(error)}]
    goal, fields = decision.goal(outputs[0], record["question"]["desired"]), list[Json]()
    for (name, (_, claimed)), output in zip(claims.items(), outputs, strict=True):
        said = decision.prediction(output)
        twice = decision.labels or claimed["outcome"] == claimed["score"]  # as a number is given
        if not (twice and problem.gives([claimed], output[None])):
            fields += differences(claimed, said, 0.0, f"{name}prediction")
        if name in options and not goal.reached(output[None])[0]:
            fields.append({"field": f"{name}goal", "recorded": goal.words, "replayed": said})
    return fields


def noise_floor(problem: Problem) -> float:
    return _NOISE * min(1.0, problem.decision.spread)


def differences(recorded: Any, replayed: Any, floor: float, field: str = "") -> Iterator[Json]:
    """Every leaf at which two JSON values differ. Numbers closer than ``floor`` are the same."""
    if isinstance(recorded, dict) and isinstance(replayed, dict):
        for key in recorded | replayed:
            name = f"{field}.{key}" if field else key
            if key in recorded and key in replayed:
                yield from differences(recorded[key], replayed[key], floor, name)
            else:
                yield {"field": name, "recorded": recorded.get(key), "replayed": replayed.get(key)}
    elif isinstance(recorded, list) and isinstance(replayed, list):
        for n in range(max(len(recorded), len(replayed))):
            pair = (items[n] if n < len(items) else None for items in (recorded, replayed))
            yield from differences(next(pair), next(pair), floor, f"{field}[{n}]")
    elif recorded != replayed:
        measured = isinstance(recorded, float) and isinstance(replayed, float)
        measured = measured and ".changes." not in field  # advice is exact
        if not (measured and math.isclose(recorded, replayed, rel_tol=_NOISE, abs_tol=floor)):
            yield {"field": field, "recorded": recorded, "replayed": replayed}
