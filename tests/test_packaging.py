"""The wheel holds everything, and works away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = {"cbr_xai": "cbr_xai", "migrations": "cbr_xai/migrations"}


def run(*words, **options):
    result = subprocess.run([sys.executable, *words], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a clean copy, since a leftover build folder would hide a missing file."""
    copy = tmp_path_factory.mktemp("source")
    for name in PACKAGES:
        shutil.copytree(
            ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE", "cli.py"):
        shutil.copy(ROOT / name, copy)
    run("-m", "build", "--wheel", "--no-isolation", cwd=copy)
    return next(copy.glob("dist/*.whl"))


def test_the_wheel_holds_every_source_and_data_file_and_no_other(wheel):
    source = wheel.parents[1]
    wanted = {
        f"{shipped}/{path.relative_to(source / name).as_posix()}"
        for name, shipped in PACKAGES.items()
        for path in (source / name).rglob("*")
        if path.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == wanted


def test_the_installed_program_runs_its_demo(wheel, tmp_path):
    site = tmp_path / "site"
    run("-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)
    away = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert run("-c", "import cbr_xai; print(cbr_xai.__file__)", **away).startswith(str(site))
    screen = run(site / "bin" / "cbr-xai", "demo", "--count", "2", "--html", "page.html", **away)
    assert "What to change" in screen
    assert "The ledger verifies, with 17 records" in screen  # 2 cases and 15 refusals
    heading = re.search(r"Explanation \d+ for A-\d+", screen)[0]
    assert heading in (tmp_path / "page.html").read_text(encoding="utf-8")
