"""What calamine does not tell of an .xlsx sheet, and what must be known before it loads one.

It holds a sheet as a full rectangle of cells, and reads neither formats nor formulas.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from cbr_xai.tables.limits import check_limit

BROKEN = (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError, EOFError)
_BLOCK = 1 << 22
_CELL = rb'<c r="([A-Z]{1,3})(\d{1,9})"'
_FILLED = re.compile(_CELL + rb"[^<>/]*+>")
_UNSAVED = re.compile(
    _CELL + rb'(?![^<>]*t="str")[^<>/]*+><f[^<>]*+>(?:[^<]*+</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_STYLED = re.compile(_CELL + rb' s="(\d+)"[^<>/]*+>')


@dataclass
class Survey:
    """Cells by the number of their row, and by their column's place from 0."""

    unsaved: dict[int, list[int]] = field(default_factory=dict)  # formulas without a result
    padded: dict[int, dict[int, int]] = field(default_factory=dict)  # digits shown, as in 00042


def survey(path: Path, sheet: str, where: str) -> Survey:
    """Refuse a sheet that is too large. A workbook in another format has an empty survey."""
    found = Survey()
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return found
    with zipfile.ZipFile(path) as archive:
        paddings = _paddings(archive)
        height = width = values = rows = 0
        for block in _blocks(archive, _member(archive, sheet)):
            values, rows = values + block.count(b"v>") // 2, rows + block.count(b"<row")
            check_limit("columns", values // max(rows, 1), where)
            if cells := _FILLED.findall(block):
                width = max(width, *map(_column, {letters for letters, _ in cells}))
                height = max(height, max(int(number) for _, number in cells))
            check_limit("cells in a sheet", max(values, height * (width + 1)), where)
            for letters, number in _UNSAVED.findall(block) if b"<f" in block else ():
                found.unsaved.setdefault(int(number), []).append(_column(letters))
            for letters, number, style in _STYLED.findall(block) if paddings else ():
                if digits := paddings.get(int(style)):
                    found.padded.setdefault(int(number), {})[_column(letters)] = digits
    return found


def _blocks(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    """A sheet's XML, in blocks that end between two cells."""
    rest = b""
    with archive.open(member) as file:
        while block := file.read(_BLOCK):
            whole, end, rest = (rest[-_BLOCK:] + block).rpartition(b"</c>")
            yield whole + end


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def _elements(archive: zipfile.ZipFile, member: str, path: str) -> list[ElementTree.Element]:
    return ElementTree.fromstring(archive.read(member)).findall(path)


def _member(archive: zipfile.ZipFile, name: str) -> str:
    """Where in the archive a sheet is."""
    sheets = {s.get("name"): s.attrib for s in _elements(archive, "xl/workbook.xml", ".//{*}sheet")}
    links = _elements(archive, "xl/_rels/workbook.xml.rels", "*")
    number = next((value for key, value in sheets[name].items() if key.endswith("}id")), None)
    target = {link.get("Id"): link.get("Target", "") for link in links}[number]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _paddings(archive: zipfile.ZipFile) -> dict[int, int]:
    """For each cell style with a format such as 00000, how many digits it shows."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    digits = {
        form.get("numFmtId"): len(code)
        for form in _elements(archive, "xl/styles.xml", "{*}numFmts/*")
        if re.fullmatch("0{2,40}", code := form.get("formatCode", ""))
    }
    styles = _elements(archive, "xl/styles.xml", "{*}cellXfs/*") if digits else []
    formats = enumerate(style.get("numFmtId") for style in styles)
    return {place: digits[number] for place, number in formats if number in digits}
