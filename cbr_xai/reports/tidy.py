"""Records as tidy tables: one row for each explanation, each reason, or each change advised."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, TypeAlias

from cbr_xai.errors import InputError, suggest
from cbr_xai.memory.review import aftermath, disputed, review_status
from cbr_xai.records import Json, Reason, Record, Value
from cbr_xai.records.spec import Spec
from cbr_xai.reports.sentences import steps
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.entries import model_of

Kind: TypeAlias = Literal["whole", "number", "flag", "time", "text"]
Row: TypeAlias = dict[str, Value]
Coder: TypeAlias = Callable[[Record, Reason], str | None]

_PAGE = 500
_RECORD = "id:whole subject created:time origin problem:whole outcome"
_MODEL = "model model_sha256 model_fingerprint"
# Each column's name, and its kind unless that is text.
_COLUMNS = {
    "explanations": f"{_RECORD} score:number goal reasons options:whole changes distance:number "
    "no_counterfactual_reason support:number explainer_agreement:number low_agreement:flag "
    f"explainers widened:flag redacted:flag {_MODEL} adverse:flag review notices:whole codes",
    "reasons": f"{_RECORD} {_MODEL} rank:whole feature value contribution:number status "
    "protected:flag disputed:flag code issued:flag",
    "options": f"{_RECORD} {_MODEL} option:whole feature before after follows_from new_outcome "
    "new_score:number distance:number effort:number durability:number fragile:flag",
}


@dataclass(frozen=True)
class Table:
    columns: dict[str, Kind]
    rows: Iterator[list[Value]]


def tidy(store: CaseBase, name: str, records: Iterator[Record], coder: Coder) -> Table:
    """``coder`` gives the reason codes of records that have no notice to take them from."""
    if name not in _COLUMNS:
        raise InputError(f"there is no table {name!r}. {suggest(name, _COLUMNS)}")
    specs = store.specs()
    columns: Json = {
        n: k or "text" for n, _, k in (c.partition(":") for c in _COLUMNS[name].split())
    }
    if all(spec.task == "regression" for spec in specs.values()):
        columns |= {n: "number" for n in ("outcome", "new_outcome") if n in columns}
    if name == "explanations":
        kinds = _feature_kinds(specs)
        columns |= {f"instance.{feature}": kind for feature, kind in kinds.items()}
        columns |= {f"attribution.{feature}": "number" for feature in kinds}
    parts = {"explanations": _explanation, "reasons": _reasons, "options": _options}[name]

    def rows() -> Iterator[list[Value]]:
        while page := list(islice(records, _PAGE)):
            events = store.decisions.events([record["id"] for record in page])
            for record in page:
                if record["problem"] not in specs:  # it was registered after the export began
                    specs.update(store.specs())
                shared = _shared(record, specs[record["problem"]])
                for part in parts(record, aftermath(events[record["id"]]), coder):
                    yield list(map((shared | part).get, columns))

    return Table(columns, rows())


def _feature_kinds(specs: dict[int, Spec]) -> dict[str, Kind]:
    """A feature that was of two kinds under two problems is text."""
    kinds: dict[str, Kind] = {}
    for column in (column for spec in specs.values() for column in spec.columns):
        kind: Kind = "number" if column["kind"] in ("number", "integer") else "text"
        kind = "flag" if column["dtype"] in ("bool", "boolean") else kind
        kinds[column["name"]] = kind if kinds.get(column["name"], kind) == kind else "text"
    return kinds


def _shared(record: Record, spec: Spec) -> Row:
    model = model_of(spec)
    return {
        "id": record["id"],
        "subject": record["subject"],
        "created": record["created"],
        "origin": record["origin"],
        "problem": record["problem"],
        "outcome": record["prediction"]["outcome"],
        "model": model["model"],
        "model_sha256": model["sha256"],
        "model_fingerprint": model["fingerprint"],
    }


def _explanation(record: Record, since: Json, coder: Coder) -> Iterator[Row]:
    options, agreement = record["counterfactuals"], record["agreement"]
    used = [each["name"] for each in record["attribution"]["explainers"] if each["weight"]]
    codes = dict.fromkeys(filter(None, (coder(record, reason) for reason in record["reasons"])))
    yield {
        "score": record["prediction"]["score"],
        "goal": record["goal"],
        "reasons": _json([reason["feature"] for reason in record["reasons"]]),
        "options": len(options),
        "changes": _json(options[0]["changes"]) if options else None,
        "distance": options[0]["distance"] if options else None,
        "no_counterfactual_reason": record["no_counterfactual_reason"],
        "support": agreement["support"],
        "explainer_agreement": agreement["explainers"],
        "low_agreement": agreement["low"],
        "explainers": _json(used),
        "widened": bool(record["widened"]),
        "redacted": record.get("redacted", False),
        "adverse": record["adverse"],
        "review": review_status(since["feedback"]),
        "notices": len(since["notices"]),
        "codes": _json(since["notices"][-1]["codes"] if since["notices"] else list(codes)),
        **{f"instance.{name}": value for name, value in record["instance"].items()},
        **{f"attribution.{name}": v for name, v in record["attribution"]["values"].items()},
    }


def _reasons(record: Record, since: Json, coder: Coder) -> Iterator[Row]:
    sent = [reason for notice in since["notices"][-1:] for reason in notice["reasons"]]
    codes = {feature: reason["code"] for reason in sent for feature in reason["features"]}
    doubted = disputed(since["feedback"])
    for rank, reason in enumerate(record["reasons"], 1):
        name = reason["feature"]
        yield {
            "rank": rank,
            "feature": name,
            "value": reason.get("value", record["instance"].get(name)),
            "contribution": reason["contribution"],
            "status": reason["status"],
            "protected": reason.get("protected", False),
            "disputed": name in doubted,
            "code": codes[name] if name in codes else coder(record, reason),
            "issued": name in codes,
        }


def _options(record: Record, since: Json, coder: Coder) -> Iterator[Row]:
    for rank, option in enumerate(record["counterfactuals"], 1):
        whole: Row = {
            "option": rank,
            "new_outcome": option["prediction"]["outcome"],
            "new_score": option["prediction"]["score"],
            "distance": option["distance"],
            "effort": option.get("effort"),
            "durability": option.get("durability"),
            "fragile": option.get("fragile"),
        }
        for step in steps(record, option):
            for each in (step, *step.get("follows", [])):
                cause = None if each is step else step["feature"]
                move = {"before": each["before"], "after": each["after"], "follows_from": cause}
                yield whole | {"feature": each["feature"]} | move


def _json(data: object) -> str:
    return json.dumps(data, ensure_ascii=False)
