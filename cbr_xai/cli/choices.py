"""The options that describe a problem, for ``init`` and ``update``, and how they are read."""

import re
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from cbr_xai.errors import InputError

if TYPE_CHECKING:
    from cbr_xai.policy.policy import Policy

PolicyFile = Annotated[
    str | None, Option("--policy", metavar="FILE.toml", help="What advice may ask of a person.")
]
Immutable = Annotated[
    list[str] | None,
    Option("--immutable", metavar="COL", help="Advice never changes this column. Repeatable."),
]
IncreaseOnly = Annotated[
    list[str] | None,
    Option("--increase-only", metavar="COL", help="Advice never lowers this column. Repeatable."),
]
Mutable = Annotated[
    list[str] | None,
    Option("--mutable", metavar="COL", help="Advice may change this protected column. Repeatable."),
]
Adverse = Annotated[
    str | None,
    Option("--adverse", metavar="LABEL", help="The unwelcome outcome; high or low for a number."),
]
Threshold = Annotated[
    list[str] | None,
    Option("--threshold", metavar="LABEL=P", help="Predict LABEL from probability P up."),
]
Labels = Annotated[
    list[str] | None,
    Option("--labels", metavar="A,B", help="The names of the classes, in the model's order."),
]
Reference = Annotated[
    str | None,
    Option(
        "--reference",
        metavar="OUTCOME",
        help="Compare with the rows of this outcome, or 'borderline', instead of all rows.",
    ),
]
Setting = Annotated[
    list[str] | None,
    Option("--setting", metavar="NAME=VALUE", help="A setting, such as options=1. Repeatable."),
]


def read_pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    """The NAME=VALUE arguments of an option."""
    for text in texts or ():
        if "=" not in text:
            raise InputError(f"{option} {text!r} has no '='. Write it as NAME=VALUE.")
    return {name.strip(): value for name, value in (text.split("=", 1) for text in texts or ())}


def read_settings(texts: list[str] | None) -> dict[str, Any]:
    """Checked here, so that no name is mistaken for another keyword of the engine."""
    from cbr_xai.problem.settings import Settings

    settings = read_pairs("--setting", texts)
    Settings().changed(settings)
    return settings


def read_threshold(texts: list[str] | None) -> dict[str, float] | None:
    """A label may itself hold an equals sign, as "<=50K" does."""
    cutoffs = {}
    for text in texts or ():
        try:
            label, cutoff = text.rsplit("=", 1)
            cutoffs[label.strip()] = float(cutoff)
        except ValueError:
            raise InputError(
                f"--threshold {text!r} is not a label and a probability. Write it as bad=0.3."
            ) from None
    return cutoffs or None


def read_labels(texts: list[str] | None) -> list[str] | list[int] | None:
    """One list with commas, or the option repeated for names that hold a comma."""
    if not texts:
        return None
    names = [name.strip() for name in (texts[0].split(",") if len(texts) == 1 else texts)]
    numbers = all(re.fullmatch(r"0|-?[1-9][0-9]*", name) for name in names)
    return [int(name) for name in names] if numbers else names


def read_policy(
    file: str | None,
    immutable: list[str] | None,
    increase_only: list[str] | None,
    mutable: list[str] | None,
    adverse: str | None,
    current: dict[str, Any] | None = None,
) -> "Policy | None":
    """The file's rules, or else the current ones, plus those given as options."""
    from cbr_xai.policy.policy import Policy

    added = Policy(
        immutable=immutable or [],
        increase_only=increase_only or [],
        mutable=mutable or [],
        adverse=adverse,
    )
    if file is None and not added.to_dict():
        return None
    base = Policy.from_dict(current or {}) if file is None else Policy.from_toml(file)
    return base.merged(added)
