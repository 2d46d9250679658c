"""The Kemeny consensus with ties: the ranking that lies nearest to all the judges' rankings.

A ranking gives each feature a rank. 1 is the highest, and tied features share their lowest rank.
"""

import functools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from cbr_xai.arrays import Indices, Mask, Matrix, Vector

EXACT = 10  # features that the exact search can order at once


def ranks(scores: ArrayLike) -> Indices:
    """The ranking of the scores along the last axis, highest first."""
    values = np.asarray(scores)
    above: Indices = (values[..., None, :] > values[..., None]).sum(axis=-1)
    return above + 1


def ahead(rankings: Indices) -> Mask:
    """For each ranking, whether feature i stands strictly ahead of feature j."""
    return rankings[..., None] < rankings[..., None, :]


def distances(first: Indices, second: Indices) -> Matrix:
    """Between each two rankings: 2 for a swapped pair, 1 for a pair that only one of them ties."""
    a, b = (ahead(each).reshape(len(each), -1).astype(float) for each in (first, second))
    apart: Matrix = a.sum(axis=1)[:, None] + b.sum(axis=1) - 2 * a @ b.T
    return apart


def tau(ranking: Indices, rankings: Indices) -> float:
    """The mean tau-x between one ranking and the judges': 1 if the same, -1 if reversed."""
    pairs = len(ranking) * (len(ranking) - 1)
    return float(1 - 2 * distances(ranking[None], rankings).mean() / max(pairs, 1))


def consensus(rankings: Indices) -> Indices:
    """The ranking with the least total distance. Several such rankings are averaged."""
    votes = ahead(rankings).sum(axis=0, dtype=float)
    # Putting i ahead of j, or tying them, costs the number of judges less one of these gains.
    lead, tie = votes - votes.T, len(rankings) - votes - votes.T
    np.fill_diagonal(tie, 0)
    result = np.ones(len(votes), dtype=np.intp)
    placed = 0
    for group in _groups(lead > tie):
        if len(group) > 1:
            search = _exact if len(group) <= EXACT else _local
            result[group] = ranks(-search(lead[np.ix_(group, group)], tie[np.ix_(group, group)]))
        result[group] += placed
        placed += len(group)
    return result


def _groups(wins: Mask) -> list[Indices]:
    """Cut the features wherever all above beat all below, since every optimum keeps that cut."""
    order = np.argsort(-wins.sum(axis=1), kind="stable")
    places = np.arange(len(order))
    last_unbeaten = np.where(wins[np.ix_(order, order)], 0, places).max(axis=1)
    ends = np.flatnonzero(np.maximum.accumulate(last_unbeaten) == places)
    return np.split(order, ends[:-1] + 1)


def _exact(lead: Matrix, tie: Matrix) -> Vector:
    """Each feature's mean rank over all optima, by choosing the next tied block of every subset."""
    bits, layers = _subsets(len(lead))
    within = ((bits @ tie) * bits).sum(axis=1) / 2
    # The lead of a block over its own members cancels, so the whole subset can stand for the rest.
    over = bits @ lead @ bits.T
    best = np.zeros(len(bits))
    for subsets, blocks in layers:
        gains = within[blocks] + over[blocks, subsets] + best[subsets ^ blocks]
        best[subsets[:, 0]] = gains.max(axis=1)
    every = np.arange(1, len(bits))

    @functools.cache
    def optima(subset: int) -> tuple[int, Vector]:
        """How many best orders the subset has, and the sum of their ranks."""
        count, total = int(subset == 0), np.zeros(len(lead))
        blocks = every[every & subset == every]
        gains = within[blocks] + over[blocks, subset] + best[subset ^ blocks]
        for block in blocks[gains == best[subset]].tolist():
            ways, rest = optima(subset ^ block)
            count += ways
            total += rest + ways * bits[block] * (len(lead) - subset.bit_count() + 1)
        return count, total

    count, total = optima(len(bits) - 1)
    return total / count


@functools.cache
def _subsets(width: int) -> tuple[Matrix, list[tuple[Indices, Indices]]]:
    """Each subset's members; and, by size, the subsets with all their parts that are not empty."""
    every = np.arange(2**width)
    bits = (every[:, None] >> np.arange(width)) & 1

    def layers() -> Iterator[tuple[Indices, Indices]]:
        for size in range(1, width + 1):
            subsets = every[bits.sum(axis=1) == size, None]
            parts = np.nonzero(subsets & every == every)[1]
            yield subsets, parts.reshape(len(subsets), -1)[:, 1:]

    return bits.astype(float), list(layers())


def _local(lead: Matrix, tie: Matrix) -> Vector:
    """Start from the mean ranks, and move one feature at a time for as long as that gains."""
    block = np.unique(-lead.sum(axis=1), return_inverse=True)[1]
    moved = True
    while moved:
        moved = False
        for feature in range(len(lead)):
            leads = np.bincount(block, lead[feature])
            # Even places lie between the blocks, and odd places within them.
            gains = np.empty(2 * len(leads) + 1)
            gains[0] = 0
            gains[2::2] = -2 * leads.cumsum()
            gains[1::2] = gains[:-1:2] - leads + np.bincount(block, tie[feature])
            if gains.max() > gains[2 * block[feature] + 1]:
                places = 2 * block + 1
                places[feature] = gains.argmax()
                block, moved = (np.bincount(places) > 0).cumsum()[places] - 1, True
    return block.astype(float)
