"""The engine's arguments: checked, and put in the one form that the cycle takes."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from cbr_xai.cases.workspace import View
from cbr_xai.errors import InputError
from cbr_xai.methods.registry import check_names
from cbr_xai.policy.policy import Policy
from cbr_xai.records import Question, subject_name
from cbr_xai.tables.rows import Row

PolicyLike = Policy | Mapping[str, Any] | str | os.PathLike[str] | None


def as_policy(policy: PolicyLike) -> Policy:
    if isinstance(policy, str | os.PathLike):
        return Policy.from_toml(os.fspath(policy))
    return policy if isinstance(policy, Policy) else Policy.from_dict(policy or {})


def column(name: Any, role: str) -> Any:
    if not isinstance(name, str | Integral | None):
        raise InputError(
            f"{role} must be the name of a column of the data, not a {type(name).__name__}. "
            "Add the values to the table as a column, and give its name."
        )
    return int(name) if isinstance(name, Integral) else name


def cutoffs(threshold: Any) -> Mapping[Any, float] | None:
    if not isinstance(threshold, Mapping | None):
        raise InputError(
            f'threshold must say which label it is for, as in {{"bad": 0.3}}, not {threshold!r}.'
        )
    return threshold


def names(given: Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def rows(view: View, data: Any, overrides: Mapping[str, Any], regions: Any) -> Iterator[Row]:
    problem = view.problem
    problem.require_references()
    return problem.read(data, overrides, regions)


def about(subject: str | None, asked: Iterator[Row]) -> Iterator[Row]:
    if subject is None:
        return asked
    row, *others = asked
    if others:
        raise InputError(
            f"a subject names one row, but there are {len(others) + 1}. Use an id column for them."
        )
    return iter([replace(row, subject=subject_name(subject))])


def question(view: View, desired: Any, full: bool, overrides: Mapping[str, Any]) -> Question:
    problem = view.problem
    settings = problem.settings.changed(overrides)
    if overrides:
        check_names(settings, problem.spec.panel, problem.plugins)
    wanted = problem.decision.desired(desired)
    return {"desired": wanted, "full": bool(full), "settings": settings.since(problem.settings)}
