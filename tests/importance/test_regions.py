import json

import numpy as np
import pandas as pd
import pytest

from cbr_xai.errors import InputError
from cbr_xai.importance.overall import global_importance, with_regions
from cbr_xai.problem.conditions import meets, rule
from cbr_xai.problem.problem import Problem
from cbr_xai.records.spec import Spec
from tests.problems import make_problem


def switched(switch, values):
    """A problem in which ``switch`` turns the effect of x round."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"s": rng.choice(values, 300), "x": rng.normal(size=300)})
    return make_problem(lambda f: np.where(switch(f.s), f.x, -f.x) + 3.0 * switch(f.s), frame)


def in_use(problem, result):
    spec = Spec.from_json(json.loads(json.dumps(with_regions(problem, result).to_json())))
    return Problem(2, spec, problem.references, problem.model)


DAYS = pd.to_datetime(["2024-01-01", "2024-01-03", "2024-01-05"])


@pytest.mark.parametrize(
    ("values", "switch", "rules"),
    [
        (["a", "b", "c"], lambda s: s == "b", ["s is b", "s is not b"]),
        ([True, False], lambda s: s, ["s is False", "s is True"]),
        ([1234.56, 2871.03, 3409.77], lambda s: s > 2900, ["s <= 3000", "s > 3000"]),
        ([1, 2, np.nan], lambda s: s.isna(), ["s is missing", "s is not missing"]),
        ([1, 2, np.nan], lambda s: s > 1, ["(s <= 1.5 or is missing)", "s > 1.5"]),
        (DAYS, lambda s: s > DAYS[0], ["s <= 2024-01-02", "s > 2024-01-02"]),
    ],
)
def test_the_tree_finds_the_switch_and_rows_get_their_own_regions_references(values, switch, rules):
    problem = switched(switch, values)
    result = global_importance(problem, regions=True, seeds=1)
    regions = result["regions"]
    assert sorted(regions["rules"]) == rules
    assert regions["disagreement_before"] > 1
    assert regions["disagreement_after"] == pytest.approx(0, abs=1e-9)
    regional = in_use(problem, result)
    side = switch(regional.schema.decode(regional.rows).s)
    for x, own in zip(regional.rows[:30], side, strict=False):
        population = regional.population(x)
        assert population.name in rules
        assert (switch(regional.schema.decode(population.rows).s) == own).all()
    unknown = np.array([np.nan, np.nan])
    assert sum(meets(problem.schema, unknown, each["when"]) for each in regions["each"]) == 1


def test_an_unseen_category_goes_with_the_rest_and_regions_replace_earlier_ones():
    problem = switched(lambda s: s == "b", ["a", "b", "c"])
    result = global_importance(problem, regions=True)
    regional = in_use(in_use(problem, result), result)
    (x,) = regional.schema.encode([{"s": "new", "x": 0.0}])
    assert regional.population(x).name == "s is not b"
    assert [each["name"] for each in regional.spec.populations][2:] == ["all rows"]
    with pytest.raises(InputError, match="no regions"):
        with_regions(problem, global_importance(problem))


def test_regions_keep_a_chosen_reference():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"s": rng.choice(["a", "b"], 300), "x": rng.normal(size=300)})
    problem = make_problem(lambda f: (f.s == "a") == (f.x > 0), frame, reference=True)
    regional = in_use(problem, global_importance(problem, regions=True))
    population = regional.population(regional.rows[0])
    assert population.name.startswith("rows predicted True where ")
    assert (population.outputs[:, 1] == 1).all()


def test_a_rule_leaves_out_what_is_implied():
    schema = switched(lambda s: s == "b", ["a", "b", "c", "d"]).schema
    steps = [("x", "<=", 2), ("s", "!=", "a"), ("x", "<=", 1), ("s", "!=", "b"), ("x", ">", 0)]
    when = [{"feature": f, "op": op, "value": v, "missing": False} for f, op, v in steps]
    assert rule(schema, when) == "0 < x <= 1 and s is not a or b"
