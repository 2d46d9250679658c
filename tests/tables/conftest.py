import numpy as np
import pandas as pd
import pytest

from cbr_xai.tables.hints import Hints
from cbr_xai.tables.schema import Schema, instances
from cbr_xai.tables.training import read_training


@pytest.fixture
def people():
    return pd.DataFrame(
        {
            "id": ["007", "010", "011", "120", "121", "122"],
            "age": [31, 45, 22, 58, 39, 27],
            "amount": [1169, 5951, 729, 12000, 480, 2096],
            "income": [2500.5, np.nan, 980.25, 4100.0, 1234.75, 3010.1],
            "city": ["Zürich", "NA", "São Paulo", "New York, NY", "Zürich", "None"],
            "owner": [True, False, False, True, True, False],
            "plan": [1, 2, 3, 1, 2, 1],
            "opened": [f"2024-{d}" for d in ("01-02", "03-25", "02-01", "11-30", "07-04", "05-06")],
            "outcome": ["good", "bad", "bad", "good", "good", "bad"],
        }
    )


@pytest.fixture
def hints(people):
    categories = {name: sorted(set(people[name])) for name in ("city", "owner", "plan")}
    return Hints(list(people.columns[1:-1]), categories, {"age", "amount", "income"})


@pytest.fixture
def schema(people, hints):
    training = read_training(people, target="outcome", id_column="id", hints=hints)
    return Schema(training.columns, instances(training.frame, training.columns))


@pytest.fixture
def expected(people):
    features = people.iloc[:, 1:-1].astype(object)
    return features.where(features.notna(), None).to_dict("records")


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(contents, name="t.csv"):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return name

    return write
