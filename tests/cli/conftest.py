"""One small case base with its files, and ways to run the program on a copy of it."""

import json
import shutil
import subprocess
import sys

import joblib
import pytest
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

from cbr_xai.cli.app import app
from tests.problems import fit, loans

QUICK = ["--setting", "explainers=shapley,occlusion,lime", "--setting", "generators=search,nice"]


class Program:
    def __call__(self, *words, code=0, stdin=None):
        result = CliRunner().invoke(app, list(map(str, words)), stdin, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    def json(self, *words, **options):
        return [json.loads(line) for line in self(*words, "--json", **options).stdout.splitlines()]

    def start(self, *words):
        """A real process."""
        command = [sys.executable, "-c", "from cbr_xai.cli import main; main()", *map(str, words)]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen(command, text=True, **pipes)


@pytest.fixture(scope="session")
def cli():
    return Program()


@pytest.fixture(scope="session")
def lender(tmp_path_factory, cli):
    folder, table = tmp_path_factory.mktemp("lender"), loans(200)
    table.to_csv(folder / "loans.csv", index=False)
    new = loans(3, seed=1).drop(columns="decision")
    new.to_csv(folder / "rows.csv", index=False)
    new[:1].to_csv(folder / "row.csv", index=False)
    joblib.dump(fit(LogisticRegression(), table), folder / "model.joblib")
    place = ["--casebase", folder / "casebase"]
    files = [folder / "loans.csv", "--model", folder / "model.joblib"]
    roles = ["--target", "decision", "--id-column", "applicant", "--immutable", "sex"]
    cli("init", *files, *roles, *QUICK, *place)
    cli("populate", "--count", 8, *place)
    return folder


@pytest.fixture
def here(lender, tmp_path, monkeypatch):
    """Work in a copy of the lender's folder."""
    shutil.copytree(lender, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path
