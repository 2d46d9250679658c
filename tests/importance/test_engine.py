import numpy as np
import pandas as pd

from cbr_xai import Engine


def model(frame):
    return np.where(frame.day == "work", frame.x, -frame.x) * 2.5


def test_an_explanation_names_its_region_once_regions_are_in_use(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": rng.choice(["work", "rest"], 200), "x": rng.normal(size=200)})
    engine, row = Engine.create(tmp_path, model=model, data=frame), {"day": "rest", "x": 1.5}
    assert sorted(engine.importance(regions=True)["regions"]["rules"]) == [
        "day is rest",
        "day is work",
    ]
    assert engine.explain(row).to_dict()["attribution"]["reference"]["name"] == "all rows"
    engine.importance(use_regions=True)
    attribution = Engine.open(tmp_path, model=model).explain(row).to_dict()["attribution"]
    assert attribution["reference"]["name"] == "day is rest"
    assert attribution["values"]["day"] == 0
