"""Free text and identifiers: columns whose values belong to one person each."""

import numpy as np

from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.policy.structure.table import Column, words

_ID_WORDS = {"id", "identifier", "uuid", "ssn", "iban", "mrn", "passport", "serial"}
_NUMBERED = {"number", "no", "nr", "num", "ref", "code"}  # as the last word: account_number
_COUNTER_RANGE = 1.5  # whole numbers that all differ and fill their range so well are a counter


def is_identifier(column: Column) -> bool:
    """Amounts such as incomes are nearly unique too, so a number needs further signs."""
    values, counts = column.tally
    if len(values) < STRUCTURE.common:
        return False
    # The commonest value is left out, since it may be a filler such as "no remarks".
    unique = len(values) > STRUCTURE.unique_share * (counts.sum() - counts.max())
    if column.labels is not None:
        length = np.mean([len(str(label).split()) for label in column.labels])
        return bool(
            unique or (len(values) > STRUCTURE.varied and length >= STRUCTURE.sentence_words)
        )
    if column.decimals != 0:
        return False
    name = words(column.name) or [""]
    named = (
        name[-1] in _ID_WORDS | _NUMBERED or name[0] in _ID_WORDS or name in (["phone"], ["tel"])
    )
    counter = counts.max() == 1 and np.ptp(values) < _COUNTER_RANGE * len(values)
    return bool((named and unique) or (counter and len(values) > STRUCTURE.varied))
