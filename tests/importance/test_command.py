import json

import joblib
import typer
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

from cbr_xai import Engine
from cbr_xai.cli.importance import importance
from tests.problems import fit, loans


def test_the_command_prints_json_or_a_table_and_writes_a_page(tmp_path):
    model, folder, page = tmp_path / "model.joblib", tmp_path / "cases", tmp_path / "page.html"
    joblib.dump(fit(LogisticRegression(), loans()), model)
    Engine.create(folder, model=model, data=loans(), target="decision", id_column="applicant")
    app = typer.Typer()
    app.command()(importance)
    common = ["--casebase", str(folder), "--method", "shap", "--seeds", "2", "--rows", "80"]
    run = CliRunner().invoke(app, [*common, "--regions", "--json", "--html", str(page)])
    result = json.loads(run.stdout)
    assert (result["rows"], len(result["judges"])) == (80, 2)
    assert result["regions"]["rules"]
    assert "Consensus ranking" in page.read_text()
    assert "2 judges on 80 rows" in CliRunner().invoke(app, common).stdout
