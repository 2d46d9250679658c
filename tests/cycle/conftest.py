import pytest

from tests.cycle.support import answers, engine_of, people, problem_of


@pytest.fixture(scope="session")
def problem():
    return problem_of()


@pytest.fixture(scope="session")
def past(problem):
    return answers(problem, people(24), full=True)


@pytest.fixture
def engine(tmp_path):
    with engine_of(tmp_path / "cases") as made:
        yield made
