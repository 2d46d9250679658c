import pytest
from typer.testing import CliRunner

from cbr_xai import Policy
from cbr_xai.cli.app import app
from tests.engine.lending import create
from tests.store.conftest import folder, location, new_postgres  # noqa: F401


@pytest.fixture
def engine(tmp_path):
    with create(tmp_path / "cases", policy=Policy(adverse="no")) as engine:
        yield engine


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A command on the case base of ``engine``."""
    monkeypatch.chdir(tmp_path)

    def run(*words, code=0):
        arguments = [*map(str, words), "--casebase", str(tmp_path / "cases")]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
