"""Which fields are named for a protected characteristic. Whole words count, parts do not."""

from collections.abc import Iterable

from cbr_xai.policy.structure.table import words

_ALWAYS = {
    *("sex", "gender", "male", "female", "transgender", "ismale", "isfemale"),
    *("race", "racial", "ethnic", "ethnicity", "ethnicgroup", "hispanic", "latino", "caucasian"),
    *("nonwhite", "hisp", "woman"),
    *("dob", "birthdate", "birthday", "birthyear", "dateofbirth", "yearofbirth", "yob", "born"),
    *("agegroup", "agegrp", "ageband", "agecat", "agerange", "ageyears", "elderly"),
    *("religion", "religious", "creed"),
    *("nationality", "citizenship", "citizen", "immigrant", "foreigner", "birthplace"),
    *("marital", "maritalstatus", "married", "unmarried", "marriage", "divorced", "widowed"),
    *("disability", "disabilities", "handicap", "handicapped"),
}
_TOGETHER = [
    {first, second}
    for first, seconds in {
        "birth": "date year days dt country place month",
        "foreign": "worker national",
        "native": "country",
        "origin": "national country",
        "status": "civil family",
        "african": "american",
    }.items()
    for second in seconds.split()
]
# Two levels with such words give a field away, as Husband and Wife do for "relationship".
_LEVELS = {
    *("male", "female", "man", "woman", "men", "women"),
    *("husband", "wife", "married", "unmarried", "divorced", "widowed", "widow"),
    *("caucasian", "hispanic", "latino", "asian"),
    *("buddhist", "catholic", "christian", "hindu", "jewish", "muslim", "protestant"),
}
_VAGUE_LEVELS = {"single", "black", "white", "african"}  # these count only beside one of those
# These count only where the rest of the name is about the person: is_single, not single_payment.
_ALONE = {"single", "black", "white", "asian", "minority", "disabled", "faith", "birth", "foreign"}
_PEOPLE = {
    *("applicant", "borrower", "client", "customer", "driver", "employee", "holder", "member"),
    *("owner", "patient", "person", "spouse", "user"),
}
_FILLERS = {"is", "flag", "ind", "yes", "no", "true", "y", "1", "cat", "num", "remainder", "x"}
# Things that have an age, which is then not a person's.
_THINGS = {
    *("account", "acct", "asset", "battery", "building", "business", "car", "card", "claim"),
    *("company", "contract", "credit", "debt", "device", "domain", "email", "engine", "equipment"),
    *("file", "firm", "fleet", "home", "house", "housing", "inventory", "invoice", "item", "line"),
    *("loan", "machine", "mortgage", "order", "part", "phone", "pipe", "policy", "product"),
    *("property", "roof", "store", "ticket", "tool", "trade", "tradeline", "veh", "vehicle"),
}


def is_protected(name: str, levels: Iterable[object] = ()) -> bool:
    """A field with levels such as male and female is protected, whatever its name."""
    spelt = words(name)
    found = set(spelt)
    if found & _ALWAYS or any(pair <= found for pair in _TOGETHER):
        return True
    if len(rest := found - _PEOPLE - _FILLERS) == 1 and rest <= _ALONE:
        return True
    if "age" in found:
        before, after = ["", *spelt][spelt.index("age")], [*spelt, ""][spelt.index("age") + 1]
        things = {word.removesuffix("s") for word in found} | found
        if before in _PEOPLE or after in ("at", "when") or not things & _THINGS:
            return True
    spelt_levels = [set(words(str(level))) for level in levels]
    clear = sum(bool(level & _LEVELS) for level in spelt_levels)
    return clear > 0 and sum(bool(level & (_LEVELS | _VAGUE_LEVELS)) for level in spelt_levels) > 1
