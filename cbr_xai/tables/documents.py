"""JSON and TOML from users, parsed within the limits on size and nesting."""

import json
import os
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cbr_xai.errors import InputError
from cbr_xai.tables.limits import LIMITS, check_limit, past_limit

_NESTING = "levels of nesting"
_DOTTED_KEY = re.compile(r"""^[ \t\[]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+'|[ \t.])++""", re.MULTILINE)


def parse_json(text: str | bytes, where: str) -> Any:
    """Text that is nested too deeply is an ``InputError``; any other fault is a ``ValueError``."""
    return _parsed(json.loads, text, where)


def read_toml(path: str | os.PathLike[str], where: str) -> dict[str, Any]:
    """The tables of a TOML file. ``where`` names it in messages, such as "the policy p.toml"."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(LIMITS["bytes of TOML"] + 1)
    except OSError as error:
        raise InputError(f"cannot read {where}: {error.strerror}. Check the path.") from error
    check_limit("bytes of TOML", len(content), where)
    try:
        text = content.decode("utf-8-sig")
        if not text.strip():
            raise InputError(f"{where} is empty. Check that it was saved, or leave it out.")
        # The parser's time and memory grow with the square of a dotted key's length.
        dots = (key[0].count(".") for key in _DOTTED_KEY.finditer(text))
        check_limit(_NESTING, max(dots, default=0), where)
        tables: dict[str, Any] = _parsed(tomllib.loads, text, where)
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{where} is not UTF-8 text. Save it as UTF-8.") from error
    except ValueError as error:
        raise InputError(
            f"{where} is not valid TOML: {error}. Write text in straight quotes, "
            'as in: key = ["age"]'
        ) from error
    return tables


def _parsed(parse: Callable[[Any], Any], text: str | bytes, where: str) -> Any:
    try:
        data = parse(text)
    except RecursionError:
        raise InputError(past_limit(_NESTING, where)) from None
    level, depth = [data], 0
    while level := [item for item in level if isinstance(item, (dict, list))]:
        check_limit(_NESTING, depth := depth + 1, where)
        level = [v for item in level for v in (item.values() if isinstance(item, dict) else item)]
    return data
