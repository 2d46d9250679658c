"""Every check at once, as the data of the audit report."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime

from cbr_xai.audit import RECENT
from cbr_xai.audit.cherry_pick import cherry_pick
from cbr_xai.audit.consistency import consistency
from cbr_xai.audit.drift import drift
from cbr_xai.audit.models import Models
from cbr_xai.audit.recourse import recourse
from cbr_xai.audit.replay import replay
from cbr_xai.audit.summary import summary
from cbr_xai.consensus.panel import stored_panel
from cbr_xai.errors import CbrXaiError, InputError
from cbr_xai.metrics.checks import whole_number
from cbr_xai.records import Json
from cbr_xai.store.codec import timestamp
from cbr_xai.store.entries import Filter
from cbr_xai.store.reading import EVERYTHING


def report(
    models: Models,
    by: Sequence[str],
    sample: int,
    checkpoint: str | None,
    period: Filter = EVERYTHING,
) -> Json:
    """A check that could not run is None, and ``not_run`` says why.

    The report is not ``ok`` if the period has records and no model was at hand to replay them.
    """
    ends = {name: getattr(period, name) for name in ("since", "until")}
    ends = {name: moment and timestamp(moment) for name, moment in ends.items()}
    if all(ends.values()) and ends["since"] >= ends["until"]:
        raise InputError("The period ends before it begins. It runs from --since up to --until.")
    store, sample = models.store, whole_number(sample, "sample")
    groups = [recourse(store, name, None, period) for name in by]
    checks: Json = {"verify": asdict(store.verify(checkpoint)), "replay": None}
    not_run = {}
    try:
        replayed = replay(models, None, replace(period, last=sample))
        if replayed["not_replayable"] == replayed["records"]:
            not_run["replay"] = replayed["findings"][-1]["reason"]
        else:
            checks["replay"] = replayed
    except CbrXaiError as error:
        not_run["replay"] = str(error)
    for name, check in (("cherry_pick", cherry_pick), ("consistency", consistency)):
        try:
            checks[name] = check(models, sample, 0, period)
        except CbrXaiError as error:
            checks[name], not_run[name] = None, str(error)[:1].upper() + str(error)[1:]
    seed = store.spec(store.snapshot().problem).seed
    surveys = deque(store.events("importance"), maxlen=1)
    held = summary(store, period)
    return {
        "ok": all(check["ok"] for check in checks.values() if check)
        and not ("replay" in not_run and store.count(period)),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        **ends,
        "summary": held,
        "in_force": list(_in_force(models, held, period)),
        **checks,
        "against": checkpoint,
        "not_run": not_run,
        "drift": drift(store, RECENT, period),
        "recourse": groups,
        "panel": stored_panel(store.records(period), seed),
        "importance": next((e.payload | {"created": e.created} for e in surveys), None),
    }


def _in_force(models: Models, held: Json, period: Filter) -> Iterator[Json]:
    """Each problem that was the current one at some time in the period, and its rules."""
    given = {each["problem"]: each["given"] for each in held["given_by_problem"]}
    ends = [each["created"] for each in held["problems"][1:]]
    for stored, end in zip(held["problems"], [*ends, None], strict=True):
        began = not period.until or stored["created"] < timestamp(period.until)
        ended = period.since and end and end <= timestamp(period.since)
        if stored["id"] in given or (began and not ended):
            problem = models.workspace.problem(stored["id"])
            # A problem of 0.1.0 learnt no rules, until it was asked again after an upgrade.
            learns = problem.references and (problem.spec.structure or end is None)
            learnt = problem.rules.listed if learns else []
            recognised = [rule["detail"] for rule in learnt if rule["kind"] == "protected"]
            yield stored | {
                "until": end,
                "given": given.get(problem.id, 0),
                "labels": problem.spec.labels,
                "adverse": problem.policy.adverse,
                "protected": list(dict.fromkeys([*problem.policy.protected, *recognised])),
                "rules": [rule.name for rule in problem.policy.rules()],
                "learnt": [rule["name"] for rule in learnt],
            }
