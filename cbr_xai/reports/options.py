"""What an option says beyond its changes, in words that the terminal and the pages share."""

from cbr_xai.records import Counterfactual
from cbr_xai.records.advice import Step
from cbr_xai.reports.text import clean, exact, percent

FRAGILE = "The first option is fragile. It works now, but may fail once the model is retrained."


def follows(step: Step, arrow: str = "->") -> str:
    """Such as " (so ltv 0.9 -> 0.7)"; nothing if no other field changes with the step."""
    parts = [
        f"{clean(each['feature'])} {exact(each['before'])} {arrow} {exact(each['after'])}"
        for each in step.get("follows", [])
    ]
    return f" (so {', '.join(parts)})" if parts else ""


def lasts(option: Counterfactual) -> str:
    """Such as "96% durable"; nothing where that was not estimated."""
    if "durability" not in option:
        return ""
    share = percent(min(option["durability"], 0.99))
    return f"fragile: {share} durable" if option.get("fragile") else f"{share} durable"
