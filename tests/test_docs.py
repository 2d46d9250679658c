"""The manual: its examples run, its links lead somewhere, and it names all that users can set."""

import inspect
import re
import shlex
import subprocess
import sys
from dataclasses import fields
from pathlib import Path
from types import ModuleType

import pytest
from typer.testing import CliRunner

import cbr_xai
from cbr_xai import Engine, errors
from cbr_xai.cli.app import app
from cbr_xai.methods import registry
from cbr_xai.problem.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    page.relative_to(ROOT).as_posix() for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
)
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
OPTIONAL = {"captum", "catboost", "distributed", "lightgbm", "onnxruntime", "torch", "xgboost"}
MOST_CASES = 24
PRIVATE = (
    r"/(work|tmp/w)\b|\b[Ii]ssues? #?[0-9]|\b(DESIGN|METHODS|STACK|STYLE|TARGETS|USER_CASES)\.md"
)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def examples(page):
    """Each runnable block as its language and its code, padded to keep the page's line numbers."""
    text = read(page)
    languages = ("python", "sh") if page == "docs/tutorial.md" else ("python",)
    return [
        (block[1], "\n" * text.count("\n", 0, block.start(2)) + block[2])
        for block in FENCE.finditer(text)
        if block[1] in languages
    ]


def run_commands(script):
    for line in script.replace("\\\n", " ").strip().splitlines():
        program, *words = shlex.split(line)
        assert program == "cbr-xai"
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)])
def test_the_examples_run(page, tmp_path, monkeypatch):
    populate, script = Engine.populate, ModuleType("__main__")

    def briefly(self, data=None, count=MOST_CASES, **options):
        return populate(self, data, min(count, MOST_CASES), **options)

    monkeypatch.setattr(Engine, "populate", briefly)
    monkeypatch.setitem(sys.modules, "__main__", script)
    monkeypatch.chdir(tmp_path)
    try:
        for language, code in examples(page):
            if language == "sh":
                run_commands(code)
            else:
                exec(compile(code, ROOT / page, "exec"), vars(script))
    except errors.MissingExtraError as error:
        pytest.skip(str(error))
    except ModuleNotFoundError as error:
        if error.name not in OPTIONAL:
            raise
        pytest.skip(f"{page} needs the optional package {error.name}")
    finally:
        for value in vars(script).values():
            if isinstance(value, Engine):
                value.close()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", FENCE.sub("", read(page))):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_no_tracked_file_points_outside_the_project():
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    listing = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    files = [ROOT / name for name in listing.split("\0") if (ROOT / name).is_file()]
    assert ROOT / "pyproject.toml" in files
    found = {file: re.search(PRIVATE.encode(), file.read_bytes()) for file in files}
    assert {file: match[0] for file, match in found.items() if match} == {}


def test_the_api_page_names_every_member_parameter_and_error():
    names = {name for name, value in vars(errors).items() if hasattr(value, "with_traceback")}
    for kind in (getattr(cbr_xai, name) for name in cbr_xai.__all__):
        for name in (name for name in vars(kind) if not name.startswith("_")):
            names.add(name)
            if callable(member := getattr(kind, name)):
                names.update(inspect.signature(member).parameters)
    assert names - {"self", *re.findall(r"\w+", read("docs/api.md"))} == set()


def test_the_settings_page_names_every_setting_and_method():
    names = {field.name for field in fields(Settings)}
    names |= {*registry.EXPLAINERS, *registry.NETWORK_EXPLAINERS, *registry.GENERATORS}
    names |= {*registry.OWN_SEARCH, registry.REGION_SEARCH}
    assert names - set(re.findall(r"`([\w-]+)`", read("docs/settings.md"))) == set()
