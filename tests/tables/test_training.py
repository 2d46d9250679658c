import numpy as np
import pandas as pd
import pytest

from cbr_xai.errors import InputError
from cbr_xai.tables.hints import Hints
from cbr_xai.tables.limits import LIMITS
from cbr_xai.tables.schema import Schema, instances
from cbr_xai.tables.training import read_training


def read(data, target=None, id_column=None, categorical=(), **hints):
    return read_training(
        data, target=target, id_column=id_column, hints=Hints(**hints), categorical=categorical
    )


def values(training, name):
    return [row[name] for row in instances(training.frame, training.columns)]


def test_a_clean_file_is_typed_as_pandas_types_it(save):
    path = save(
        "i,f,holes,b,bh,t,yn,same,void,d\n"
        "1,1.0,1,True,True,a,yes,0.5,,2024-01-31\n"
        "-2,2.0,,False,,N/A,no,0.5,,\n"
        "30,3.0,3,True,False,3+,no,0.5,,2024-02-01\n"
    )
    training = read(path)
    pd.testing.assert_frame_equal(training.frame, pd.read_csv(path))
    kinds = "integer integer integer category category category category number number date"
    assert [column["kind"] for column in training.columns] == kinds.split()
    schema = Schema(training.columns, instances(training.frame, training.columns))
    pd.testing.assert_frame_equal(schema.decode(schema.snap(schema.rows)), training.frame)


@pytest.mark.parametrize(
    ("known", "expected"),
    [
        (None, ["EU", "NA", "None", None]),
        (["EU", "NA", "None", "?"], ["EU", "NA", "None", "?"]),
        (["EU", None], ["EU", None, None, None]),
        ([" eu", "NA"], [" eu", "NA", None, None]),
    ],
)
def test_the_model_says_which_spellings_are_missing(known, expected, save):
    path = save("n,region\n1,EU\n2,NA\n3,None\n4,?\n")
    assert values(read(path, categories={"region": known} if known else {}), "region") == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1.234", "2.34"], [1.234, 2.34]),
        (["0,234", "−1,5e3"], [0.234, -1500]),
        (["1'234.5", "NA"], [1234.5, None]),
    ],
)
def test_a_column_settles_its_decimal_mark(cells, expected, save):
    assert values(read(save("x;c\n" + "".join(f"{cell};a\n" for cell in cells))), "x") == expected


def test_decimal_commas_elsewhere_put_a_point_in_doubt(save):
    with pytest.raises(InputError, match=r"row 2: column 'x': '1\.234' could be"):
        read(save("x;y\n1.234;1,5\n2.345;2,5\n"))


def test_declared_categories(save):
    path = save("plan,children\n1,0\n2,1\n1,3+\n")
    with pytest.raises(InputError, match=r"row 4: column 'children'.*declare it as categorical"):
        read(path)
    training = read(path, categorical=["PLAN", "children"])
    assert [column["kind"] for column in training.columns] == ["category", "category"]
    assert training.frame.to_dict("list") == {"plan": [1, 2, 1], "children": ["0", "1", "3+"]}
    with pytest.raises(InputError, match="Did you mean 'plan'"):
        read(path, categorical=["plam"])


def test_levels_keep_the_models_codes(save):
    for data in (save("n,c\n1,B\n2,a\n3,\n"), pd.DataFrame({"n": 1, "c": ["b", "a", None]})):
        column = read(data, levels={"c": ["b", "z", "a"]}).frame.c
        assert list(column.cat.codes) == [0, 2, -1]


def test_text_dates_reach_the_model_as_they_were_written(save):
    training = read(save("n,d\n1,01/02/2024\n2,25/03/2024\n3,2024-04-05\n"))
    assert values(training, "d") == ["2024-02-01", "2024-03-25", "2024-04-05"]
    schema = Schema(training.columns, instances(training.frame, training.columns))
    assert list(schema.decode(schema.rows).d) == ["01/02/2024", "25/03/2024", "05/04/2024"]


def test_frames_and_arrays():
    array = np.arange(6, dtype=np.float32).reshape(3, 2)
    assert read(array).frame.dtypes.to_dict() == {"x0": np.float32, "x1": np.float32}
    assert list(read(array, features=["a", "b"]).frame) == ["a", "b"]
    with pytest.raises(InputError, match="rows of 3 values"):
        read(array, features=["a", "b", "c"])
    training = read(pd.DataFrame(array, index=[5, 5, 1]), target="1")
    assert (training.frame.to_dict("list"), training.labels) == ({"0": [0, 2, 4]}, [1, 3, 5])
    mixed = read(np.array([[1, "a"], [2, "b"]], dtype=object))
    assert [column["kind"] for column in mixed.columns] == ["integer", "category"]


def test_the_users_frame_is_left_alone(people, hints):
    people["income"] = ["1.5", "?", "2", "3", "4", "5"]
    before = people.copy()
    training = read_training(people, target="outcome", id_column="id", hints=hints)
    assert values(training, "income") == [1.5, None, 2, 3, 4, 5]
    pd.testing.assert_frame_equal(people, before)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"x": [1, np.inf]}, {}, "row 2: column 'x' is infinite"),
        ({"x": [1, "one"]}, {"numbers": {"x"}}, "row 2: column 'x': 'one' is not a number"),
        ({"x": ["a", ["b"]]}, {}, "row 2: column 'x' holds a list"),
        ({"x": ["a", ["b"]]}, {"categories": {"x": ["a"]}}, "row 2: column 'x' holds a list"),
        ({"x": pd.to_timedelta([1])}, {}, "Convert it to numbers"),
        ({"x": [b"a"]}, {}, "column 'x' holds bytes objects"),
        ({"x": pd.arrays.SparseArray([0, 1.5], fill_value=0)}, {}, "of the type Sparse"),
        ({"x": []}, {}, "no rows"),
        ({"x": [1]}, {"target": "x"}, "no feature columns"),
        ({"x": [1]}, {"target": "x", "features": ["x"]}, "cannot be the target"),
        ({"x": [1], "label": [1]}, {"target": "lable"}, "Did you mean 'label'"),
    ],
)
def test_bad_frames(columns, options, message):
    with pytest.raises(InputError, match=message):
        read(pd.DataFrame(columns), **options)


@pytest.mark.parametrize("what", ["columns", "categories", "rows"])
def test_limits(what, save, monkeypatch):
    path = save("a,b,c\nx,1,2\ny,1,2\nz,1,2\n")
    monkeypatch.setitem(LIMITS, what, 3)
    assert read(path).frame.shape == (3, 3)
    monkeypatch.setitem(LIMITS, what, 2)
    for data in (path, pd.read_csv(path)):
        with pytest.raises(InputError, match=f"more than 2 {what}"):
            read(data)


def test_five_hundred_features_and_five_thousand_categories(save):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 500))).add_prefix("f")
    long = pd.DataFrame({"n": range(12_000), "shop": [f"s{n % 5000}" for n in range(12_000)]})
    for frame in (wide, long):
        found = read(save(frame.to_csv(index=False))).frame
        pd.testing.assert_frame_equal(found, frame, check_exact=True)
