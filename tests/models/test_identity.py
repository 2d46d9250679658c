"""Two sets of weights behind one wrapper are two models."""

from cbr_xai import Audit, Engine

WRAPPER = """
from pathlib import Path

WEIGHT = float(Path("weight.txt").read_text())


def score(rows):
    return rows["age"] * WEIGHT + rows["debt"]
"""


def test_new_weights_behind_one_wrapper(data, tmp_path):
    (tmp_path / "wrapper.py").write_text(WRAPPER)
    (tmp_path / "weight.txt").write_text("2")
    name, cases = f"{tmp_path}/wrapper.py:score", tmp_path / "cases"
    with Engine.create(cases, name, data.numbers) as engine:
        engine.explain(data.numbers[:1])
        (tmp_path / "weight.txt").write_text("3")
        with Engine.open(cases) as other:
            other.update(model=name)
            other.update(policy={"immutable": ["age"]})
        row = data.numbers.iloc[1]
        assert round(engine.explain(row).prediction["score"], 6) == round(3 * row.age + row.debt, 6)
    with Audit.open(cases) as audit:
        first, second, third = (each["fingerprint"] for each in audit.summary()["problems"])
        assert first != second == third
        result = audit.replay()
    assert (result["mismatch"], result["not_replayable"], result["reproduced"]) == (0, 1, 1)
    assert "--model" in result["findings"][0]["reason"]
    with Audit.open(cases, model=lambda rows: rows["age"] * 2 + rows["debt"]) as audit:
        assert audit.replay()["reproduced"] == 2
