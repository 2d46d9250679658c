# mypy: ignore-errors
"""The inner loops that score trees. See ``kernels.py`` for the rules."""

import math

import numpy as np

from cbr_xai.kernels import kernel, lowest_bit


def _add_leaves(worth, start, runs, groups, size, leaves, by_row, by_tree, first, count, out):
    """Sum each row's leaves in the trees' order and the precision of ``worth``, four at a time."""
    for row in range(0, count, 4):
        r1, r2, r3 = min(row + 1, count - 1), min(row + 2, count - 1), min(row + 3, count - 1)
        for group in range(groups):
            for part in range(size):
                margin = group * size + part
                a = b = c = d = start[margin]
                for tree in range(runs[group], runs[group + 1]):
                    a += worth[leaves[row * by_row + tree * by_tree] * size + part]
                    b += worth[leaves[r1 * by_row + tree * by_tree] * size + part]
                    c += worth[leaves[r2 * by_row + tree * by_tree] * size + part]
                    d += worth[leaves[r3 * by_row + tree * by_tree] * size + part]
                out[(first + row) * groups * size + margin] = a
                out[(first + r1) * groups * size + margin] = b
                out[(first + r2) * groups * size + margin] = c
                out[(first + r3) * groups * size + margin] = d


def _intersect(source, a, b, c, d, target, at, length):
    for n in range(length):
        target[at + n] = source[a + n] & source[b + n] & source[c + n] & source[d + n]


@kernel
def score_bitmasks(
    worth, start, runs, groups, size, table, length, lines, edges, edge_starts, inputs,
    bottom, joins, first_leaf, trees, words, values, count, state, bits, leaves, out,
):  # fmt: skip
    """Margins from the tables of surviving leaves; see ``bitmasks.py``."""
    dirty = 4 * bottom  # ``state`` holds each input's line, then a mark for each stale join
    for row in range(count):
        changed = False
        for n in range(inputs):
            value = values[row * inputs + n]
            if row and value == values[(row - 1) * inputs + n]:
                continue
            low, span = edge_starts[n], edge_starts[n + 1] - edge_starts[n]
            if math.isnan(value):
                level = 0
            elif span == 0:
                level = int(value)
            else:
                while span > 1:
                    half = span >> 1
                    low += half * (edges[low + half - 1] < value)
                    span -= half
                level = low - edge_starts[n] + 1
            line = (lines[n] + level) * length
            if line != state[n]:
                state[n] = line
                state[dirty + (n >> 2)] = 1
                changed = True
        here = (row & 3) * trees
        if changed:
            for join in range(joins):
                if state[dirty + join]:
                    state[dirty + join] = 0
                    state[dirty + bottom + (join >> 2)] = 1
                    if join < bottom:
                        n = 4 * join
                        a, b, c, d = state[n], state[n + 1], state[n + 2], state[n + 3]
                        _intersect(table, a, b, c, d, bits, join * length, length)
                    else:
                        n = 4 * (join - bottom)
                        a, b = n * length, min(n + 1, join - 1) * length
                        c, d = min(n + 2, join - 1) * length, min(n + 3, join - 1) * length
                        _intersect(bits, a, b, c, d, bits, join * length, length)
            top = (joins - 1) * length
            if words == 1:
                for tree in range(trees):
                    leaves[here + tree] = first_leaf[tree] + lowest_bit(bits[top + tree])
            else:
                for tree in range(trees):
                    place = 0
                    for word in range(words - 1, -1, -1):
                        found = lowest_bit(bits[top + tree * words + word])
                        place = found + place * (found >> 6)
                    leaves[here + tree] = first_leaf[tree] + place
        else:
            above = ((row - 1) & 3) * trees
            for tree in range(trees):
                leaves[here + tree] = leaves[above + tree]
        if row & 3 == 3 or row == count - 1:
            first = row & ~3
            _add_leaves(
                worth, start, runs, groups, size, leaves, trees, 1, first, row - first + 1, out
            )


@kernel
def score_symmetric(
    worth, start, runs, size, category, inputs, input_parts, borders, word_starts, words,
    use_starts, uses, member_starts, members, bucket_starts, shifts, buckets, keys, entries,
    split_starts, split_trees, split_bits, answers, first_leaf, trees,
    values, count, held, stale, queue, sides, leaf, leaves, out,
):  # fmt: skip
    """Margins of symmetric trees; see ``symmetric.py``."""
    multiplier = np.uint64(0x4906BA494954CB65)
    for row in range(count):
        waiting = 0
        for n in range(inputs):
            value = values[row * inputs + n]
            if row and value == values[(row - 1) * inputs + n]:
                continue
            level = int(value) if category[n] else int(value == value)
            for part in range(input_parts[n], input_parts[n + 1]):
                word = words[word_starts[part] + level] | np.uint64(value > borders[part])
                if row and word == held[part]:
                    continue
                held[part] = word
                for use in range(use_starts[part], use_starts[part + 1]):
                    queue[waiting] = uses[use]
                    waiting += 1 - stale[uses[use]]
                    stale[uses[use]] = 1
        for turn in range(waiting):
            combination = queue[turn]
            stale[combination] = 0
            key = np.uint64(0)
            for member in range(member_starts[combination], member_starts[combination + 1]):
                key = multiplier * (key + multiplier * held[members[member]])
            bucket = bucket_starts[combination] + np.intp(key >> shifts[combination])
            entry = 0
            for place in range(buckets[bucket], buckets[bucket + 1]):
                entry += entries[place] * (keys[place] == key)
            first = split_starts[combination]
            for split in range(first, split_starts[combination + 1]):
                side = answers[entry + split - first] if entry else answers[split]
                leaf[split_trees[split]] ^= (side ^ sides[split]) << split_bits[split]
                sides[split] = side
        for tree in range(trees):
            leaves[(row & 3) * trees + tree] = first_leaf[tree] + leaf[tree]
        if row & 3 == 3 or row == count - 1:
            top = row & ~3
            _add_leaves(worth, start, runs, 1, size, leaves, trees, 1, top, row - top + 1, out)


def _step(nodes, thresholds, cells, row, node):
    return nodes[4 * node + 3] + int(cells[nodes[4 * node + 2] + row] > thresholds[2 * node])


@kernel
def score_descent(
    worth, start, runs, groups, size, answers, sources, bases, category, inputs, columns, block,
    nodes, thresholds, first_root, trees, values, count, cells, leaves, out,
):  # fmt: skip
    """Margins from taking blocks of rows down each tree; see ``descent.py``.

    Eight rows go together and do not wait for one another, so their nodes are fetched at once.
    """
    for turn in range((count + block - 1) // block):
        first = turn * block
        height = min(block, count - first)
        for column in range(columns):
            n, base = sources[column], bases[column]
            missing = np.inf if answers[base] else -np.inf
            for row in range((height + 7) & ~7):
                value = values[(first + min(row, height - 1)) * inputs + n]
                if category[n] and column:
                    value = answers[base + int(value)]
                cells[column * block + row] = missing if math.isnan(value) else value
        for tree in range(trees):
            for row in range(0, height, 8):
                a = b = c = d = e = f = g = h = first_root + tree
                while (
                    nodes[4 * a + 2] | nodes[4 * b + 2] | nodes[4 * c + 2] | nodes[4 * d + 2]
                    | nodes[4 * e + 2] | nodes[4 * f + 2] | nodes[4 * g + 2] | nodes[4 * h + 2]
                ):  # fmt: skip
                    for _ in range(3):
                        a = _step(nodes, thresholds, cells, row, a)
                        b = _step(nodes, thresholds, cells, row + 1, b)
                        c = _step(nodes, thresholds, cells, row + 2, c)
                        d = _step(nodes, thresholds, cells, row + 3, d)
                        e = _step(nodes, thresholds, cells, row + 4, e)
                        f = _step(nodes, thresholds, cells, row + 5, f)
                        g = _step(nodes, thresholds, cells, row + 6, g)
                        h = _step(nodes, thresholds, cells, row + 7, h)
                at = tree * block + row
                leaves[at], leaves[at + 1], leaves[at + 2], leaves[at + 3] = a, b, c, d
                leaves[at + 4], leaves[at + 5], leaves[at + 6], leaves[at + 7] = e, f, g, h
        _add_leaves(worth, start, runs, groups, size, leaves, 1, block, first, height, out)
