"""A model and its table as a case base would register them, without the case base."""

import numpy as np
import pandas as pd

from cbr_xai.maintenance.register import named_model, new_problem
from cbr_xai.problem.define import Choices


def registered(model, table, **choices):
    model, source = named_model(model)
    table = numbered(table) if isinstance(table, pd.DataFrame) else table
    return new_problem(model, table, Choices(source=source, id_column="row", **choices), ())


def numbered(frame):
    return frame.assign(row=range(len(frame)))


def in_table_order(problem, values):
    """The reference rows are stored in another order than the table's."""
    return values[np.argsort([int(row["subject"]) for row in problem.references])]


def outcomes(problem):
    return [problem.decision.labels[place] for place in in_table_order(problem, problem.outcomes)]


def assert_outputs(problem, expected):
    """The stored outputs, and those of a fresh wrapper with any fast path, are the model's own."""
    expected = np.asarray(expected).reshape(len(expected), -1)[:, -1]
    for outputs in (problem.outputs, problem.wrapper(problem.rows)):
        np.testing.assert_allclose(
            in_table_order(problem, outputs)[:, -1], expected, rtol=1e-5, atol=1e-6
        )


def as_csv(frame, folder):
    numbered(frame).to_csv(folder / "table.csv", index=False)
    return folder / "table.csv"
