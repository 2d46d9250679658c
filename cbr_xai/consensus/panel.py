"""A panel of judges, each of which scores every feature: what they agree on, and what not."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.consensus.ranks import clusters, kemeny
from cbr_xai.consensus.ranks.confidence import confidence_sets
from cbr_xai.errors import InputError
from cbr_xai.records import Json, Record

_TESTED = 20  # the camps are sought among the leading features; the order of the rest is noise
_NOTABLE = 0.15  # of a method's top score
_FACTOR = 3
_NOTES = 3  # of each kind
_SHARES = (
    "{high[method]} gives it {high[share]:.0%} of its top score, {low[method]} {low[share]:.0%}."
)
_NOTE = {
    "rank": "At odds over {feature} (rank {high[rank]} against {low[rank]}): " + _SHARES,
    "magnitude": "The ranks hide a disagreement in magnitude over {feature}: " + _SHARES,
}


def judge(
    scores: Mapping[str, Sequence[float]],
    features: Sequence[str],
    seed: int,
    methods: Mapping[str, str] | None = None,
) -> Json:
    """The consensus of some judges' scores, how sure it is, and where the judges part.

    ``methods`` says which method each judge used, if several repeat one with other seeds.
    """
    names = list(scores)
    whole = names and features and all(len(scores[name]) == len(features) for name in names)
    if not whole or not np.isfinite(values := np.array([scores[name] for name in names])).all():
        raise InputError("a panel needs judges that each give one finite score for every feature.")
    rng = np.random.default_rng(seed)
    used = {name: methods[name] if methods else name for name in names}
    rankings = kemeny.ranks(values)
    agreed = kemeny.consensus(rankings)
    order = np.argsort(agreed, kind="stable")
    low, high, top = confidence_sets(rankings, rng)
    return {
        "features": [features[n] for n in order],
        "consensus": _named(features, agreed),
        "tau": kemeny.tau(agreed, rankings),
        "confidence": {
            feature: {"low": int(low[n]), "high": int(high[n]), "top": float(top[n])}
            for n, feature in enumerate(features)
        },
        "judges": [
            {"name": name, "scores": _named(features, own), "ranks": _named(features, ranking)}
            for name, own, ranking in zip(names, values, rankings, strict=True)
        ],
        "camps": _camps(used, features, rankings, order[:_TESTED], rng),
        "notes": _notes(list(used.values()), features, values),
    }


def stored_panel(records: Iterable[Record], seed: int) -> Json | None:
    """The explainers of the newest problem as judges, each by its mean absolute attribution.

    Only whole-panel records count: elsewhere explainers were chosen, which would flatter them.
    None if there is no such record with two explainers.
    """
    newest, features = -1, []
    cases: Counter[tuple[str, ...]] = Counter()
    totals: dict[tuple[str, ...], Matrix] = {}
    for record in records:
        ran = sorted(record["attribution"]["explainers"], key=lambda each: each["name"])
        whole = record["question"]["full"] or all(each["robustness"] is not None for each in ran)
        if not whole or len(ran) < 2 or record["problem"] < newest:
            continue
        if record["problem"] > newest:
            newest, features = record["problem"], list(record["attribution"]["values"])
            cases, totals = Counter(), {}
        subset = tuple(each["name"] for each in ran)
        sizes = np.abs([[each["values"].get(name, 0.0) for name in features] for each in ran])
        cases[subset] += 1
        totals[subset] = totals.get(subset, 0) + sizes
    if not cases:
        return None
    usual = max(cases, key=lambda subset: (cases[subset], len(subset), subset))
    subsets = [subset for subset in cases if set(usual) <= set(subset)]
    count = sum(cases[subset] for subset in subsets)
    scores = {
        name: (
            np.sum([totals[subset][subset.index(name)] for subset in subsets], axis=0) / count
        ).tolist()
        for name in usual
    }
    return judge(scores, features, seed) | {"problem": newest, "cases": count}


def _named(features: Sequence[str], values: Vector | Indices) -> Json:
    return dict(zip(features, values.tolist(), strict=True))


def _camps(
    methods: Mapping[str, str],
    features: Sequence[str],
    rankings: Indices,
    leading: Indices,
    rng: np.random.Generator,
) -> Json:
    names, tested = list(methods), kemeny.ranks(-rankings[:, leading])
    division = clusters.divide(tested, rng)
    if division is None:
        few = len(names) < clusters.FEWEST_JUDGES
        text = "Too few judges to test for camps." if few else "All judges rank alike."
        untested = dict.fromkeys(("silhouette", "p_value", "null_mean"))
        return {"count": 1, **untested, "groups": [], "text": text}
    groups, second = [], clusters.refine(tested, division.second)
    verdict = "divide by chance, not by method" if division.sharp else "pass for one population"
    if division.sharp and clusters.follows_methods(second, list(methods.values())):
        verdict = "form two camps"
        for members in (~second, second):
            agreed = kemeny.consensus(rankings[members])
            groups.append(
                {
                    "judges": [names[n] for n in np.flatnonzero(members)],
                    "consensus": _named(features, agreed),
                    "tau": kemeny.tau(agreed, rankings[members]),
                }
            )
    return {
        "count": len(groups) or 1,
        "silhouette": division.silhouette,
        "p_value": division.p_value,
        "null_mean": division.null_mean,
        "groups": groups,
        "text": (
            f"The judges {verdict} "
            f"(silhouette {division.silhouette:.2f}, p = {division.p_value:.3f})."
        ),
    }


def _notes(methods: list[str], features: Sequence[str], values: Matrix) -> list[Json]:
    """Features that one method finds several times as important as another does.

    Methods have different units, so a score counts as a share of its method's top score. The
    note is of the kind "magnitude" if the ranks hide the difference, and else of the kind "rank".
    """
    names = list(dict.fromkeys(methods))
    means = np.array([values[np.array(methods) == name].mean(axis=0) for name in names])
    ranks, tops = kemeny.ranks(means), means.max(axis=1, keepdims=True)
    shares = means.clip(min=0) / np.where(tops > 0, tops, np.nan)
    notable = (shares[:, None] >= _NOTABLE) & (shares[:, None] >= _FACTOR * shares)
    hidden = np.abs(ranks[:, None] - ranks) <= 1
    notes = []
    for kind, fits in (("rank", ~hidden), ("magnitude", hidden)):
        gaps = np.where(notable & fits, shares[:, None] - shares, 0).reshape(-1, len(features))
        for n in np.argsort(-gaps.max(axis=0), kind="stable")[:_NOTES]:
            if gaps[:, n].any():
                high, low = (
                    {"method": names[m], "rank": int(ranks[m, n]), "share": float(shares[m, n])}
                    for m in divmod(int(gaps[:, n].argmax()), len(names))
                )
                note = {"kind": kind, "feature": features[n], "high": high, "low": low}
                notes.append(note | {"text": _NOTE[kind].format(**note)})
    return notes
