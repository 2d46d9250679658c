"""docs/cli.md against the real commands."""

import re
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.main import get_command

from cbr_xai.cli.app import app

PAGE = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")
SHARED = PAGE.split("\n## demo\n")[0]
GROUPS = dict(re.findall(r"(?m)^([A-Z]+) = (.*(?:\n .*)*)", SHARED))
COMMANDS = get_command(app).commands


def options(command):
    names = (name for each in command.params for name in (*each.opts, *each.secondary_opts))
    return {name for name in names if name.startswith("--")}


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"audit"}))
def test_the_page_gives_exactly_the_real_options(name):
    section = PAGE.split(f"\n## {name}\n")[1].split("\n## ")[0]
    usage = re.sub(r"[A-Z]+", lambda word: GROUPS.get(word[0], ""), section.split("```")[1])
    assert set(re.findall(r"--[a-z-]+", usage)) == options(COMMANDS[name]) - {
        "--casebase",
        "--json",
    }
    for option in options(COMMANDS[name]):
        assert f"`{option}" in section + SHARED


@pytest.mark.parametrize("name", sorted(COMMANDS))
def test_every_command_takes_the_shared_options(name):
    assert {"--casebase", "--json"} <= options(COMMANDS[name])


def test_version(cli):
    assert cli("--version").stdout == f"cbr-xai {version('cbr-xai')}\n"
