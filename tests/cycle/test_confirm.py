"""Nothing is stored that the user's own ``predict`` has not confirmed."""

import numpy as np
import pandas as pd
import pytest

from cbr_xai import Engine, Failure
from tests.cycle.support import LIGHT, engine_of, linear, people, table


class Misleading:
    """Right about the reference rows and the rows asked about, and too hopeful about any other."""

    def __init__(self, wrapper, known):
        self.wrapper, self.known = wrapper, {row.tobytes() for row in known}

    def __call__(self, rows):
        outputs = self.wrapper.direct(rows)
        other = np.array([row.tobytes() not in self.known for row in rows])
        return np.where(other[:, None], outputs**2 / (outputs**2).sum(axis=1)[:, None], outputs)

    def shapley(self, *question):
        return None


@pytest.mark.parametrize("knows_the_rows", [True, False])
def test_a_fast_path_that_disagrees_is_dropped_and_the_record_says_so(tmp_path, knows_the_rows):
    rows, model = pd.DataFrame(people(5)), linear()
    with engine_of(tmp_path, model, count=8) as engine:
        problem = engine._workspace.view().problem
        known = [*problem.rows, *(rows.to_numpy() if knows_the_rows else [])]
        problem.wrapper.use_fast_path(Misleading(problem.wrapper, known))
        answers = engine.explain_many(rows)
        assert engine.audit.replay(origin="query")["reproduced"] == len(rows)
    for answer in answers:
        assert answer.record["fast_path_dropped"] and "fast path" in answer.warnings[-1]
        for claim in ({"changes": {}, "prediction": answer.prediction}, *answer.counterfactuals):
            (own,) = model.predict_proba(pd.DataFrame([answer.instance | claim["changes"]]))
            assert claim["prediction"] == {
                "outcome": own.argmax(),
                "score": pytest.approx(own.max()),
            }


def test_a_chunk_shares_one_call_of_the_model_itself(tmp_path):
    calls, model = [], linear()
    with engine_of(tmp_path, lambda f: calls.append(len(f)) or model.predict_proba(f), 8) as engine:
        wrapper = engine._workspace.view().problem.wrapper

        def exact(rows):
            return model.predict_proba(wrapper.schema.decode(rows))

        exact.shapley = lambda *question: None
        wrapper.use_fast_path(exact)
        calls.clear()
        answers = engine.explain_many(people(6))
    claims = [
        1 + len(a.counterfactuals) + bool(a.semifactual) + len(a.record["front"]) for a in answers
    ]
    assert calls == [sum(claims)]


def test_a_model_that_depends_on_its_batch_gets_no_record(tmp_path):
    drifting = []

    def model(frame):
        return frame.x0 + (frame.x1.mean() if drifting and len(frame) > 3 else 0)

    with Engine.create(tmp_path, model, table(), **LIGHT) as engine:
        engine.explain(people(1)[0])
        drifting.append(True)
        (answer,) = engine.explain_many(people(1, seed=2))
        assert isinstance(answer, Failure) and "two different outputs" in answer.error
        assert engine.audit.summary()["records"] == 1
