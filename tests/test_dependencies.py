"""Whatever the package imports is declared, with a lower bound."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_USERS = [
    *PROJECT["dependencies"],
    *(line for extra in EXTRAS.keys() - {"dev", "benchmarks"} for line in EXTRAS[extra]),
]


def normal(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imported(path):
    """The top-level modules in a file's import statements and calls of ``require``."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "require":
            yield from (given.value for given in node.args[:1] if isinstance(given, ast.Constant))


def test_every_import_is_declared():
    declared, providers = set(map(normal, FOR_USERS)), packages_distributions()
    undeclared = {
        f"{module} in {path.relative_to(ROOT)}"
        for folder in ("cbr_xai", "migrations")
        for path in (ROOT / folder).rglob("*.py")
        for module in (name.partition(".")[0] for name in imported(path))
        if module not in {*sys.stdlib_module_names, "cbr_xai"}
        and not declared & set(map(normal, providers.get(module, [module])))
    }
    assert not undeclared


def test_every_dependency_has_a_lower_bound():
    """Without one, the run on the lowest versions would prove nothing about it."""
    assert [line for line in FOR_USERS if ">=" not in line] == []
