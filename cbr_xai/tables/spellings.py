"""The ways in which people, spreadsheets and pandas write a category that is already known."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from cbr_xai.records import Value
from cbr_xai.tables.dates import possible_dates
from cbr_xai.tables.numbers import possible_numbers

TRUTH_SPELLINGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}
_CODE = re.compile(r"^0\d|\.\d+0$|\d{16}")  # digits that no program writes for a number


def folded(text: object) -> str:
    """A name or category without its letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).split()).casefold()


def meanings(text: str) -> Sequence[object]:
    """The numbers or dates behind a category: a spreadsheet or pandas makes 007 into 7.0."""
    return possible_numbers(text, "") or possible_dates(text, "")


class Spellings:
    """Known categories by their spellings. A spelling that fits two of them fits neither."""

    def __init__(self, known: Sequence[Value], holds: type) -> None:
        self.holds = holds
        self._floats = any(isinstance(value, float) for value in known)
        self.table: dict[object, Value] = {}
        if holds is bool:
            self.table.update(TRUTH_SPELLINGS.items())
        texts = [folded(value) for value in known]
        meant = [found[0] if len(found := meanings(text)) == 1 else text for text in texts]
        for keys in (meant, texts):
            counts = Counter(keys)
            self.table |= {k: value for k, value in zip(keys, known, strict=True) if counts[k] == 1}
        self.table |= {value: value for value in known}

    def find(self, value: str | float) -> list[object]:
        """The category that a value spells, or nothing; or its readings, if it is ambiguous."""
        if value in self.table:
            return [self.table[value]]
        if not self.table:
            return []
        text = folded(value)
        for spelling in (str(value).strip(), text):
            if spelling in self.table:
                return [self.table[spelling]]
        if self.holds is str and _CODE.search(text) and not possible_dates(text, ""):
            return []  # the code 1.10 is not the code 1.1
        readings = list(meanings(text))
        if self._floats:  # the model's own categories have lost the last digits too
            readings = [float(key) if isinstance(key, int) else key for key in readings]
        found: list[object] = [self.table[key] for key in readings if key in self.table]
        return readings if found and len(readings) > 1 else found
