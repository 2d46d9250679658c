"""Free text and identifiers: columns whose values belong to one person each."""

import numpy as np

from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.policy.structure.table import Column, words

# The last word of a name, as in customer_id.
_IDS = {"id", "identifier", "uuid", "ssn", "iban", "mrn", "passport"}
_TEXTS = {
    *("name", "surname", "email", "address", "phone", "text", "description", "desc", "memo"),
    *("note", "notes", "comment", "comments", "remark", "remarks"),
}
_NUMBERED = {"number", "no", "nr", "ref", "phone"}  # may be counts, unless nearly all values differ


def is_identifier(column: Column) -> bool:
    """Amounts such as incomes are nearly unique too, so a number needs further signs."""
    values, counts = column.tally
    if not len(values):
        return False
    # The commonest value is left out, since it may be a filler such as "no remarks".
    unique = len(values) > STRUCTURE.unique_share * (counts.sum() - counts.max())
    unique &= len(values) >= STRUCTURE.common
    varied, spelt = len(values) > STRUCTURE.varied, ["", *words(column.name)]
    if column.labels is not None:
        length = np.mean([len(str(label).split()) for label in column.labels])
        personal = spelt[-1] in _IDS | _TEXTS or length >= STRUCTURE.sentence_words
        mostly_lone = np.mean(counts == 1) > STRUCTURE.unique_share
        return bool(unique or (personal and (varied or mostly_lone)))
    named = spelt[-1] in _IDS or (unique and spelt[-1] in _NUMBERED)
    counter = np.ptp(values) < STRUCTURE.counter_range * len(values)
    key = varied and counts.max() == 1 and (counter or "id" in spelt)
    return bool(column.decimals == 0 and (varied or unique) and (named or key))
