"""Who was explained more than once, and which answers had settings of their own."""

from collections import defaultdict

from cbr_xai.records import Json, Record, canonical, digest
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.entries import Filter


def person(record: Record) -> tuple[str | None, str]:
    """Who a record is about: its subject, or else whoever has exactly these values."""
    return record["subject"], digest(record["instance"]) if record["subject"] is None else ""


def repeated(store: CaseBase, period: Filter) -> Json:
    """Asking again until the story suits leaves this trace. So do many honest things."""
    answers, own_settings = defaultdict(list), []
    for record in store.records(period):
        if record["origin"] != "query":
            continue
        question = record["question"]
        aspects = {
            "row": record["instance"],
            "problem": record["problem"],
            "settings": [question["settings"], question["full"]],
            "goal": question["desired"],
            "feedback": [question.get("frozen"), question.get("rejected")],
            "reasons": [reason["feature"] for reason in record["reasons"]],
        }
        marks = {name: hash(canonical(value)) for name, value in aspects.items()}
        answers[person(record)].append((record["id"], marks))
        if question["settings"]:
            own_settings.append(
                {"id": record["id"], "subject": record["subject"], "settings": question["settings"]}
            )
    return {
        "repeated": [
            {
                "subject": subject,
                "records": [number for number, _ in own],
                "changed": [name for name in own[0][1] if len({m[name] for _, m in own}) > 1],
            }
            for (subject, _), own in answers.items()
            if len(own) > 1
        ],
        "changed_settings": own_settings,
    }
