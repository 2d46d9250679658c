"""Every rule in force, declared and learnt, as a policy that ``update`` takes back."""

import math
from collections.abc import Sequence

import tomli_w

from cbr_xai.records import Json

_HEAD = """\
# The rules in force, declared and learnt. Edit them, then: cbr-xai update --policy FILE
# What was learnt from the table comes back if you only delete it. To switch a rule off,
# set it to false under [learnt]. To let advice change a protected field, add it to mutable.

"""


def in_force(declared: Json, listed: Sequence[Json]) -> Json:
    """The declared policy, with the ``listed`` rules written into its fields where it has them."""
    policy = dict(declared)
    for rule in listed:
        kind, detail = rule["kind"], rule["detail"]
        if kind in ("derived", "groups", "unknown"):
            policy[kind] = policy.get(kind, {}) | detail
        elif kind == "protected":
            policy[kind] = list(dict.fromkeys([*policy.get(kind, ()), detail]))
    switches = {rule["name"]: True for rule in listed} | policy.pop("learnt", {})
    policy |= {"learnt": switches} if switches else {}
    # Sorted, so that the text stays the same once it has been taken back.
    return {
        key: dict(sorted(value.items())) if isinstance(value, dict) else value
        for key, value in sorted(policy.items())
    }


def as_toml(policy: Json) -> str:
    """TOML has no null, so an open bound is written as infinity."""
    bounds = {
        name: [-math.inf if low is None else low, math.inf if high is None else high]
        for name, (low, high) in policy.get("bounds", {}).items()
    }
    return _HEAD + tomli_w.dumps({"mutable": []} | policy | ({"bounds": bounds} if bounds else {}))
