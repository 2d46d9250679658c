import sys
import threading
from itertools import count

import numpy as np
import pandas as pd
import pytest

from cbr_xai import Engine, Policy
from cbr_xai.attributions.estimate import Estimate
from cbr_xai.attributions.occlusion import occlusion
from cbr_xai.counterfactuals.unlike import unlike_neighbours
from cbr_xai.errors import InputError, ModelError
from cbr_xai.methods import guard, registry
from cbr_xai.models.tasks import run
from cbr_xai.records import canonical
from cbr_xai.testing import check_explainer
from tests.cycle.support import (
    LIGHT,
    OURS,
    Plugin,
    answers,
    linear,
    people,
    problem_of,
    ran,
    skipped,
    table,
)


@pytest.fixture(autouse=True)
def _small_budget(monkeypatch):
    monkeypatch.setattr(guard, "PLUGIN_ROWS", 20_000)


def honest(query):
    return run(occlusion(query), query.predict).values


def real_rows(query):
    return query.problem.rows[query.unlike(20)]


def decline(query):
    raise InputError("not for this model")


def writing(array):
    def method(query):
        array(query)[...] = 0

    return method


def yielding(rows):
    def method(query):
        yield rows(query)

    return method


def endless(query):
    while True:
        yield query.problem.rows


def globally(query):
    return honest(query) + 0 * np.random.random()  # noqa: NPY002


@pytest.mark.parametrize(
    "methods",
    [
        {"attribute": occlusion},
        {"attribute": lambda q: dict(zip(q.schema.names, honest(q), strict=True))},
        {"attribute": lambda q: honest(q) if q.problem.decision.labels else decline(q)},
        {"generate": unlike_neighbours},
        {
            "generate": lambda q: q.schema.decode(q.limits.project(real_rows(q))),
            "attribute": honest,
        },
    ],
)
def test_the_contract_accepts_sound_plugins(methods):
    assert check_explainer(Plugin("mine", **methods)) is None


@pytest.mark.parametrize(
    ("methods", "words"),
    [
        ({}, "'attribute' or 'generate'"),
        ({"attribute": lambda q: 1 / 0}, "ZeroDivisionError"),
        ({"attribute": decline}, "declined every question"),
        ({"attribute": lambda q: honest(q)[1:]}, "6 finite numbers"),
        ({"attribute": lambda q: honest(q) + 0 * q.x}, "6 finite numbers"),  # on missing values
        ({"attribute": writing(lambda q: q.x)}, "read-only"),
        ({"attribute": yielding(lambda q: q.x)}, "must yield"),
        ({"attribute": endless}, "more model rows"),
        ({"attribute": globally}, "global random state"),
        ({"attribute": lambda q, calls=count(): honest(q) + next(calls)}, "two answers"),  # noqa: B008
        ({"attribute": lambda q: np.arange(6.0)}, "same values for every row"),
        ({"attribute": lambda q: -honest(q)}, "signs reversed"),
        ({"attribute": lambda q: q.rng("noise").normal(0, 0.1, 6)}, "do not follow the model"),
        ({"attribute": lambda q: q.goal.sign * honest(q)}, "on a regression"),
        ({"attribute": lambda q: 100 * honest(q)}, "units"),
        ({"attribute": lambda q: honest(q) / 100}, "units"),
        ({"attribute": honest, "lock": threading.Lock()}, "sent to workers"),
        ({"generate": lambda q: real_rows(q)[:, 1:]}, "rows of 6 values"),
        ({"generate": lambda q: [{"incom": 1}]}, "Did you mean 'income'"),
        ({"generate": real_rows}, "group: immutable"),
        ({"generate": lambda q: [q.x]}, "no row that reaches the goal"),
        ({"generate": lambda q: []}, "no row that reaches the goal"),
    ],
)
def test_each_check_rejects_a_broken_plugin(methods, words):
    with pytest.raises(AssertionError, match=words):
        check_explainer(Plugin("mine", **methods))


@pytest.mark.parametrize("name", ["lime", None])
def test_the_contract_rejects_a_bad_name(name):
    with pytest.raises(AssertionError, match="name"):
        check_explainer(Plugin(name, attribute=honest))


FAULTS = {
    "raises": lambda q: 1 / 0,
    "nothing": lambda q: None,
    "text": lambda q: "junk",
    "short": lambda q: [[1.0]],
    "infinite": lambda q: np.full((1, 6), np.inf),
    "overflows": lambda q: np.full(6, 1e308),
    "bad-estimate": lambda q: Estimate(honest(q), compared=["someone"]),
    "edits-x": writing(lambda q: q.x),
    "edits-output": writing(lambda q: q.output),
    "edits-background": writing(lambda q: q.background),
    "edits-limits": writing(lambda q: q.limits.free),
    "edits-references": writing(lambda q: q.problem.rows),
    "edits-schema": writing(lambda q: q.schema.span),
    "edits-instance": lambda q: q.instance.clear(),
    "yields-one-row": yielding(lambda q: q.x),
    "yields-none": yielding(lambda q: None),
    "yields-narrow": yielding(lambda q: q.background[:, 1:]),
    "yields-what-the-model-refuses": yielding(lambda q: q.background * np.nan),
    "never-stops": endless,
}


def test_faulty_plugins_are_recorded_and_harm_no_other_method(problem):
    plugins = [Plugin(name, attribute=fault, generate=fault) for name, fault in FAULTS.items()]
    names = {kind: [*ours, *FAULTS] for kind, ours in LIGHT.items()}
    spoilt = answers(problem_of(plugins=plugins, **names), people(2), full=True)
    for record, clean in zip(spoilt, answers(problem, people(2), full=True), strict=True):
        errors = {each["name"]: each.get("error") for each in record["search"]["generators"]}
        for name in FAULTS:
            assert skipped(record)[name].startswith("failed: ")
            assert errors[name].startswith("failed: ")
        assert ran(record) == ran(clean)
        for key in ("instance", "prediction", "reasons", "counterfactuals", "semifactual"):
            assert record[key] == clean[key]


def test_an_unknown_category_code_stays_out_of_the_shared_call():
    plugin = Plugin("mine", attribute=yielding(lambda q: [[0.0, 7.0]]))
    frame = pd.DataFrame({"x": np.arange(40.0), "job": ["a", "b"] * 20})
    problem = problem_of(lambda f: f.x, frame, plugins=[plugin], explainers=["mine", "lime"])
    (record,) = answers(problem, [{"x": 3, "job": "a"}])
    assert "no category" in skipped(record)["mine"]


def test_a_plugin_may_reuse_its_buffer_and_give_no_fit():
    buffer = np.zeros(6)

    def attribute(query):
        buffer[:] = honest(query)
        return Estimate(buffer, fit=np.nan, compared=np.arange(2))

    problem = problem_of(plugins=[Plugin("mine", attribute=attribute)], explainers=["mine", *OURS])
    for record in answers(problem, people(3), full=True):
        assert ran(record)["mine"]["values"] == ran(record)["occlusion"]["values"]
        assert ran(record)["mine"]["weight"] > 0
        assert '"compared":[0,1]' in canonical(record)


def test_a_generator_that_breaks_the_policy_is_counted_and_corrected():
    plugin = Plugin("mine", generate=lambda q: [{"X0": -2, "x1": -2, "x2": 2}])
    problem = problem_of(policy=Policy(immutable=["x0"]), plugins=[plugin], generators=["mine"])
    (record,) = answers(problem, [dict.fromkeys(table(), 0.5)])
    assert record["search"]["discarded"] == {"x0: immutable": 1}
    assert {option["method"] for option in record["counterfactuals"]} == {"mine"}
    assert all("x0" not in option["changes"] for option in record["counterfactuals"])


def test_with_no_explainer_left_the_causes_are_named():
    problem = problem_of(plugins=[Plugin("mine", attribute=decline)], explainers=["mine"])
    (error,) = answers(problem, people(1))
    assert isinstance(error, ModelError) and "mine failed: not for this model" in str(error)


@pytest.mark.parametrize("change", [{"data": table(seed=2)}, {"options": 1}])
def test_an_update_keeps_the_plugins_that_are_not_at_hand(tmp_path, change):
    mine, later = (
        Plugin("mine", attribute=honest, generate=real_rows),
        Plugin("later", attribute=honest),
    )
    Engine.create(tmp_path, linear(), table(), plugins=[mine], explainers=["mine", "lime"]).close()
    with Engine.open(tmp_path, linear(), plugins=[later]) as engine:
        engine.update(**change)
        stored = engine._workspace.view().problem.spec.panel
    assert stored == registry.default_panel([mine, later])


PACKAGE = """
from cbr_xai.attributions.occlusion import occlusion

class Reasons:
    name = "packaged"

    def attribute(self, query):
        return occlusion(query)

class Advice:
    name = "packaged-advice"

    def generate(self, query):
        return query.problem.rows[query.unlike(3)]

advice = Advice()
"""
POINTS = """
[cbr_xai.explainers]
packaged = some_plugins:Reasons
lime = some_plugins:Reasons
unloadable = some_plugins:Absent

[cbr_xai.generators]
packaged-advice = some_plugins:advice
"""


def test_installed_plugins_join_the_panel_and_are_missed_when_removed(tmp_path, monkeypatch):
    info = tmp_path / "site" / "some_plugins-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: some-plugins\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(POINTS)
    (info.parent / "some_plugins.py").write_text(PACKAGE)
    first, second = people(2)
    with monkeypatch.context() as patch:
        patch.syspath_prepend(info.parent)
        with Engine.create(tmp_path / "cases", model=linear(), data=table()) as engine:
            record = engine.explain(first, full=True).record
    del sys.modules["some_plugins"]
    assert [e["name"] for e in record["attribution"]["explainers"]] == [
        *registry.EXPLAINERS,
        "packaged",
    ]
    assert ran(record)["packaged"]["weight"] > 0
    assert "AttributeError" in skipped(record)["unloadable"]
    assert {g["name"]: g["found"] for g in record["search"]["generators"]}["packaged-advice"] >= 3
    with Engine.open(tmp_path / "cases", model=linear()) as engine:
        assert "not installed" in skipped(engine.explain(second, full=True).record)["packaged"]
