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
_DAMAGE = r"[^\x00-\x7f]{1,3}"  # whatever stands in the place of an accented letter
_FOREIGN = re.compile(r"[^\x00-\x7f\xc0-\xff]")


def folded(text: object) -> str:
    """A name or category without its letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).split()).casefold()


def meanings(text: str) -> Sequence[object]:
    """The numbers or dates behind a category: a spreadsheet or pandas makes 007 into 7.0."""
    return possible_numbers(text, "") or possible_dates(text, "")


class Spellings:
    """Known categories by their spellings. A spelling that fits two of them fits neither."""

    def __init__(self, known: Sequence[Value], holds: type) -> None:
        self.known, self.holds = known, holds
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

    def garbled(self, text: str) -> Value:
        """The category of which a text is a damaged copy, as Săo Paulo is of São Paulo."""
        if text.isascii():
            return None
        for known in self.known:
            word = str(known).strip()
            if not word.isascii() and max(word) <= "\xff" and len(word) > 2:
                # An encoding of two bytes a letter also swallows the letter after the accent.
                pattern = re.sub(r"[^\x00-\x7f]([A-Za-z]?)", _or_damage, re.escape(word))
                # Only another Western letter in the same place makes another word: Bär and Bör.
                odd = len(text) > len(word) or _FOREIGN.search(text)
                if odd and re.fullmatch(pattern, text):
                    return known
        return None


def _or_damage(letters: re.Match[str]) -> str:
    return _DAMAGE + (f"{letters[1]}?" if letters[1] else "")
