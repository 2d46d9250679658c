"""Free text and identifiers: columns whose values belong to one person each."""

import numpy as np

from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.policy.structure.table import Column, words

# The last word of a name, as in customer_id.
_IDS = {"id", "identifier", "uuid", "ssn", "iban", "mrn", "passport", "phone"}
_TEXTS = {"name", "surname", "email", "address", "note", "notes", "comment", "comments", "text"}
_NUMBERED = {"number", "no", "nr", "ref"}  # these may be counts, unless nearly all values differ
_COUNTER_RANGE = 1.5  # whole numbers that all differ and fill their range so well are a counter


def is_identifier(column: Column) -> bool:
    """Amounts such as incomes are nearly unique too, so a number needs further signs."""
    values, counts = column.tally
    if len(values) < STRUCTURE.common:
        return False
    # The commonest value is left out, since it may be a filler such as "no remarks".
    unique = len(values) > STRUCTURE.unique_share * (counts.sum() - counts.max())
    varied, last = len(values) > STRUCTURE.varied, ["", *words(column.name)][-1]
    if column.labels is not None:
        length = np.mean([len(str(label).split()) for label in column.labels])
        personal = last in _IDS | _TEXTS or length >= STRUCTURE.sentence_words
        return bool(unique or (varied and personal))
    counter = counts.max() == 1 and np.ptp(values) < _COUNTER_RANGE * len(values)
    named = last in _IDS or (unique and last in _NUMBERED)
    return bool(column.decimals == 0 and (varied or unique) and (named or (counter and varied)))
