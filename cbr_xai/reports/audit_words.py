"""The audit's results in words, the same on the terminal and on the page."""

from collections.abc import Iterator
from typing import NamedTuple

from cbr_xai.records import Json
from cbr_xai.reports import consistency
from cbr_xai.reports.text import MISSING, count, exact, listing, number, percent, shorten

TITLES = {
    "verify": "Ledger",
    "replay": "Replay",
    "cherry_pick": "Cherry-picking",
    "consistency": "Consistency",
    "drift": "Drift",
}
MEASURES = {
    "coverage": "the share who were given advice",
    "cost": "the distance of the first option",
    "agreement": "how far the reasons support that option",
}


class Verdict(NamedTuple):
    word: str
    tone: str  # "good", "bad" or ""
    text: str


def verdict(check: str, result: Json) -> Verdict:
    text = _SENTENCES[check](result)
    if result.get("untested"):
        return Verdict("not tested", "", text)
    if not result["ok"]:
        return Verdict("found" if check == "drift" else "failed", "bad", text)
    if check == "replay" and result["reproduced"] + result["rechecked"] < result["records"]:
        return Verdict("no mismatch", "", text)
    return Verdict("none" if check == "drift" else "passed", "good", text)


def verdicts(report: Json) -> Iterator[tuple[str, Verdict]]:
    """One for each check of a report, including those that could not run."""
    for check, title in TITLES.items():
        if report[check] is None:
            yield title, Verdict("not run", "", report["not_run"][check])
        else:
            yield title, verdict(check, report[check])


def _verify(result: Json) -> str:
    held = f"{count(result['records'], 'record')} and {count(result['erasures'], 'erasure')}"
    return result["problem"] or f"The ledger verifies, with {held}."


def _replay(result: Json) -> str:
    kinds = {
        "rechecked": "came from an older method, and were confirmed by the model",
        "mismatch": "did not match",
        "other_version": "differed, and came from another version of cbr-xai",
        "erased": "depended on erased data, and were confirmed by the model",
        "not_replayable": "could not be replayed",
    }
    rest = "".join(f"; {result[key]:,} {words}" for key, words in kinds.items() if result[key])
    return f"Reproduced {result['reproduced']:,} of {count(result['records'], 'record')}{rest}."


def _cherry_pick(result: Json) -> str:
    hidden = [each["feature"] for each in result["features"] if each["fails"]]
    ran = f"The whole panel ran on {count(result['checked'], 'record')}"
    if hidden:
        return f"{ran}. Answers hid {listing(hidden)}, which it ranks among the main reasons."
    return f"{ran}, and found no sign that reasons were picked."


def _drift(result: Json) -> str:
    if result["untested"]:
        return f"{result['untested']} There are {result['queries']} and {result['references']:,}."
    moved = [test["feature"] for test in result["features"] if test["drifted"]]
    signs = [f"differ from the reference rows of their outcome in {listing(moved)}"] * bool(moved)
    signs += ["often lie far from every case"] * bool((result["cases"] or {}).get("drifted"))
    words = ", and ".join(signs) or "are like the reference rows of their outcome"
    few = [each["outcome"] for each in result["outcomes"] if not each["tested"]]
    rest = f" Too few to test: {listing(few)}." if few else ""
    return f"The latest {result['queries']:,} queries {words}.{rest}"


def _reconcile(result: Json) -> str:
    column = result["outcome_column"]
    compared = f"Outcomes are from the column {column}" if column else "Outcomes were not compared"
    decisions = count(result["decisions"], "decision")
    return f"Explained {result['explained']:,} of {decisions}. {compared}."


_SENTENCES = {
    "verify": _verify,
    "replay": _replay,
    "cherry_pick": _cherry_pick,
    "consistency": consistency.sentence,
    "drift": _drift,
    "reconcile": _reconcile,
}


def when(created: str) -> str:
    return created[:16].replace("T", " ")


def ids(numbers: list[int]) -> str:
    return listing([f"#{n}" for n in numbers], 5)


def group(name: str | None) -> str:
    return MISSING if name is None else shorten(name, 60)


def heading(outcome: Json) -> str:
    return f"Predicted {outcome['outcome']}" + (
        f", goal {outcome['goal']}" if outcome["goal"] else ""
    )


def gap(found: Json) -> str:
    lower, higher = group(found["lower"]), group(found["higher"])
    measure = found["measure"].capitalize()
    return f"{measure} is lower for {lower} than for {higher}; the intervals do not overlap."


def model(problem: Json) -> str:
    name, fingerprint = problem["model"] or "from memory", problem["fingerprint"]
    return f"{name} ({fingerprint[:12]})" if fingerprint else name


def cutoff(problem: Json) -> str:
    """The rule that turns the model's scores into outcomes."""
    if problem["threshold"]:
        rules = (
            f"{exact(label)} from a probability of {at:g}" for label, at in problem["threshold"]
        )
        return "; ".join(rules)
    if problem["labels"] is None:
        return "none: the model predicts a number"
    return "a probability of 0.5" if len(problem["labels"]) == 2 else "none: the likeliest outcome"


def period(report: Json) -> str:
    ends = {"from": report["since"], "before": report["until"]}
    return ", ".join(f"{word} {when(end)}" for word, end in ends.items() if end) or "all time"


def protected(summary: Json) -> Iterator[list[str]]:
    """Rows under: feature, outcome, among the reasons, strongest reason."""
    for each in summary["protected_reasons"]:
        total = summary["outcomes"][each["outcome"]]
        named = f"{each['answers']:,} of {total:,} ({percent(each['answers'] / total)})"
        yield [each["feature"], each["outcome"], named, f"{each['first']:,}"]


def settings(problem: Json) -> str:
    """A restricted panel is the setting that an auditor must not miss."""
    chosen = problem["settings"]["explainers"]
    return f"only {listing(chosen)}" if chosen else "the default panel"


def left_out(result: Json) -> Iterator[list[str]]:
    """Rows under: feature, kind, left out of, hidden in, named by."""
    for each in result["features"]:
        hidden = f"{len(each['hidden_in'])} of {each['leads']}" if each["hidden_in"] else "-"
        kind = "-" if each["kind"] == "other" else each["kind"]
        yield [
            each["feature"],
            kind,
            ids(each["left_out_in"]),
            hidden,
            listing(each["named_by"], 4),
        ]


def differing(result: Json) -> Iterator[list[str]]:
    """Rows under: record, reasons given, the whole panel's. Those that hid one come first."""
    for each in sorted(result["differing"], key=lambda each: not each["hidden"]):
        marked = (name + " (hidden)" * (name in each["hidden"]) for name in each["whole_panel"])
        yield [f"#{each['id']}", ", ".join(each["given"]), ", ".join(marked)]


def repeated(result: Json) -> Iterator[list[str]]:
    """Rows under: subject, records, what changed."""
    for each in sorted(result["repeated"], key=lambda each: "settings" not in each["changed"]):
        yield [exact(each["subject"]), ids(each["records"]), ", ".join(each["changed"])]


def own_settings(result: Json) -> Iterator[list[str]]:
    """Rows under: record, subject, settings."""
    for each in result["changed_settings"]:
        values = {k: ",".join(v) if isinstance(v, list) else v for k, v in each["settings"].items()}
        words = " ".join(f"{name}={value}" for name, value in values.items())
        yield [f"#{each['id']}", exact(each["subject"]), words]


def cause(finding: Json) -> str:
    """Why a record was not reproduced, and the model that it needs if that was not at hand."""
    if needs := finding.get("needs"):
        return f"Model needed: {model(needs)}, of problem {needs['problem']}. {finding['reason']}"
    return str(finding["reason"])


def findings(result: Json) -> Iterator[tuple[list[int], Json]]:
    """Mismatches first. Records that share a cause and name no field are told together."""
    alike: dict[object, tuple[list[int], Json]] = {}
    for each in sorted(result["findings"], key=lambda each: each["status"] != "mismatch"):
        key = each["id"] if each["fields"] else cause(each)
        alike.setdefault(key, ([], each))[0].append(each["id"])
    return iter(alike.values())


def shifts(result: Json) -> Iterator[list[str]]:
    """Rows under: feature, outcome, largest difference, recent, reference, p."""
    cases = [result["cases"] | {"feature": "(cases)"}] if result["cases"] else []
    for test in [*cases, *result["features"]]:
        spell = exact if test["what"] == "median" else percent
        p_value = "<0.001" if test["p_value"] < 0.001 else number(test["p_value"], 2)
        values = spell(test["recent"]), spell(test["reference"])
        what = "distribution (medians shown)" if test["what"] == "median" else test["what"]
        p_value += " drifted" * test["drifted"]
        yield [test["feature"], test["outcome"], what, *values, p_value]
