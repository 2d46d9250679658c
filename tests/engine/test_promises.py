import re
from pathlib import Path

TESTS = Path(__file__).parents[1]


def test_every_promise_names_tests_that_exist():
    page = (TESTS.parent / "docs" / "promises.md").read_text()
    promises = re.findall(r"(?m)^\| (?!Promise \|).*", page)
    assert promises
    for promise in promises:
        named = re.findall(r"`([^`]+)::([^`]+)`", promise)
        assert named, promise
        for file, name in named:
            assert f"\ndef {name}(" in (TESTS / file).read_text(), name
