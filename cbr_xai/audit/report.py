"""Every check at once, as the data of the audit report."""

from collections import deque
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime

from cbr_xai.audit import RECENT
from cbr_xai.audit.cherry_pick import cherry_pick
from cbr_xai.audit.drift import drift
from cbr_xai.audit.models import Models
from cbr_xai.audit.recourse import recourse
from cbr_xai.audit.replay import replay
from cbr_xai.audit.summary import summary
from cbr_xai.consensus.panel import stored_panel
from cbr_xai.errors import CbrXaiError
from cbr_xai.metrics.checks import whole_number
from cbr_xai.records import Json
from cbr_xai.store.entries import Filter


def report(models: Models, by: Sequence[str], sample: int, checkpoint: str | None) -> Json:
    """A check that could not run is None, and ``not_run`` says why."""
    store, sample = models.store, whole_number(sample, "sample")
    groups = [recourse(store, name, None, Filter()) for name in by]
    checks: Json = {"verify": asdict(store.verify(checkpoint)), "replay": None, "cherry_pick": None}
    not_run = {}
    try:
        replayed = replay(models, None, Filter(last=sample))
        if replayed["not_replayable"] == replayed["records"]:
            not_run["replay"] = replayed["findings"][-1]["reason"]
        else:
            checks["replay"] = replayed
    except CbrXaiError as error:
        not_run["replay"] = str(error)
    try:
        checks["cherry_pick"] = cherry_pick(models, sample, 0)
    except CbrXaiError as error:
        not_run["cherry_pick"] = str(error)[:1].upper() + str(error)[1:]
    seed = store.spec(store.snapshot().problem).seed
    surveys = deque(store.events("importance"), maxlen=1)
    return {
        "ok": all(check["ok"] for check in checks.values() if check),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "summary": summary(store),
        **checks,
        "against": checkpoint,
        "not_run": not_run,
        "drift": drift(store, RECENT),
        "recourse": groups,
        "panel": stored_panel(store.records(), seed),
        "importance": next((e.payload | {"created": e.created} for e in surveys), None),
    }
