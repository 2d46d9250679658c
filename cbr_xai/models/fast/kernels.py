# mypy: ignore-errors
"""The inner loops. This file is imported only to be compiled; see ``machine.py``.

Every array arrives as a bare pointer to its cells, row after row, so nothing here allocates,
raises or checks bounds. The class that binds a kernel describes its arrays. Sums are made in one
fixed order, so that a row's output does not depend on the rows beside it.
"""

import math

import numba
import numpy as np
from numba.extending import intrinsic

_inlined = numba.njit(inline="always", error_model="numpy")


@intrinsic
def _lowest_bit(context, word):
    """The place of the lowest bit that is set; the word's width if none is."""

    def emit(context, builder, signature, arguments):
        place = builder.cttz(arguments[0], context.get_constant(numba.boolean, False))
        return context.cast(builder, place, word, numba.intp)

    return numba.intp(word), emit


@_inlined
def _operate(code, value, constant):
    """One of ``operations.OPERATIONS``, by its place in that list."""
    if code == 0:
        return np.float64(np.float32(value))
    if code == 1:
        return constant if math.isnan(value) else value
    if code == 2:
        return value - constant
    if code == 3:
        return value / constant
    if code == 4:
        return value * constant
    if code == 5:
        return value + constant
    if code == 6:
        return constant if value < constant else value
    if code == 7:
        return constant if value > constant else value
    if code == 8:
        return 1.0 if math.isnan(value) else 0.0
    if code == 9:
        return np.nan if value == constant else value
    if code == 10:
        return 0.0 if abs(value) <= constant else value
    if code == 11:
        return np.nan if np.float32(value) == np.float32(constant) else value
    return math.log1p(value) if code == 12 else math.log(value) if code == 13 else math.sqrt(value)


def find_outside(low, high, required, whole, width, rows, count, outside):
    """Mark the rows that are not in the domain, and leave their number after the last mark."""
    total = 0
    for row in range(count):
        wrong = 0
        for column in range(width):
            value = rows[row * width + column]
            wrong |= (value < low[column]) | (value > high[column])
            wrong |= (value != value) & required[column]
            wrong |= (np.floor(value) < value) & whole[column]
        outside[row] = wrong
        total += wrong
    outside[count] = total


def read_inputs(source, category, starts, codes, constants, inputs, width, rows, count, out):
    """Coded rows as inputs. A cell that equals the one above it is not worked out again."""
    for row in range(count):
        for n in range(inputs):
            cell = row * width + source[n]
            value = rows[cell]
            if row and value == rows[cell - width]:
                value = out[(row - 1) * inputs + n]
            elif category[n]:
                value = 0.0 if math.isnan(value) else value + 1.0
            else:
                for step in range(starts[n], starts[n + 1]):
                    value = _operate(codes[step], value, constants[step])
            out[row * inputs + n] = value


def first_layer(weights, bias, lines, category, inputs, units, values, count, out):
    """The bias, plus a line of weights for each category and a multiple of one for each number."""
    for row in range(count):
        if units == 1:
            total = bias[0]
            for n in range(inputs):
                value = values[row * inputs + n]
                line = lines[n] + (int(value) if category[n] else 0)
                total += weights[line] * (1.0 if category[n] else value)
            out[row] = total
            continue
        for unit in range(units):
            out[row * units + unit] = bias[unit]
        for n in range(inputs):
            value = values[row * inputs + n]
            line = (lines[n] + (int(value) if category[n] else 0)) * units
            factor = 1.0 if category[n] else value
            for unit in range(units):
                out[row * units + unit] += weights[line + unit] * factor


def exponentials(values, count):
    """The C library's exponential, which the boosters use and numpy's may differ from."""
    for n in range(count):
        values[n] = math.exp(values[n])


@_inlined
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


@_inlined
def _intersect(source, a, b, c, d, target, at, length):
    for n in range(length):
        target[at + n] = source[a + n] & source[b + n] & source[c + n] & source[d + n]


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
                    leaves[here + tree] = first_leaf[tree] + _lowest_bit(bits[top + tree])
            else:
                for tree in range(trees):
                    place = 0
                    for word in range(words - 1, -1, -1):
                        found = _lowest_bit(bits[top + tree * words + word])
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


@_inlined
def _read_levels(category, inputs, values, first, count, levels):
    """Each cell's place in a test's answers: 0 if missing, else 1 or the category's level."""
    for row in range(count):
        for n in range(inputs):
            value = values[(first + row) * inputs + n]
            levels[row * inputs + n] = int(value) if category[n] else int(value == value)


@_inlined
def _goes_right(tests, thresholds, answers, node, value, level):
    return int(value > thresholds[3 * node]) | answers[tests[6 * node + 3] + level]


@_inlined
def _step(tests, thresholds, answers, values, levels, first, cells, node):
    """The child that a row goes to. From a leaf it is the leaf, and there is no branch to guess."""
    test = np.intp(node & ~(node >> 31))
    cell = cells + tests[6 * test + 2]
    side = _goes_right(tests, thresholds, answers, test, values[first + cell], levels[cell])
    child = tests[6 * test + 4 + side]
    return child ^ ((child ^ node) & (node >> 31))


def score_descent(
    worth, start, runs, groups, size, tests, thresholds, answers, roots, trees, category, inputs,
    values, count, block, levels, leaves, out,
):  # fmt: skip
    """Margins from taking a block of rows down each tree, six at a time.

    The six do not wait for one another, so the processor fetches their nodes at once.
    """
    for turn in range((count + block - 1) // block):
        first = turn * block
        height = min(block, count - first)
        _read_levels(category, inputs, values, first, height, levels)
        top, last = first * inputs, (height - 1) * inputs
        for tree in range(trees):
            for row in range(0, height, 6):
                a = b = c = d = e = f = np.intp(roots[tree])
                r0 = row * inputs
                r1, r2 = min(r0 + inputs, last), min(r0 + 2 * inputs, last)
                r3, r4 = min(r0 + 3 * inputs, last), min(r0 + 4 * inputs, last)
                r5 = min(r0 + 5 * inputs, last)
                while a & b & c & d & e & f >= 0:
                    a = _step(tests, thresholds, answers, values, levels, top, r0, a)
                    b = _step(tests, thresholds, answers, values, levels, top, r1, b)
                    c = _step(tests, thresholds, answers, values, levels, top, r2, c)
                    d = _step(tests, thresholds, answers, values, levels, top, r3, d)
                    e = _step(tests, thresholds, answers, values, levels, top, r4, e)
                    f = _step(tests, thresholds, answers, values, levels, top, r5, f)
                at = tree * (block + 5) + row
                leaves[at], leaves[at + 1], leaves[at + 2] = ~a, ~b, ~c
                leaves[at + 3], leaves[at + 4], leaves[at + 5] = ~d, ~e, ~f
        _add_leaves(worth, start, runs, groups, size, leaves, 1, block + 5, first, height, out)


def tree_shapley(
    worth, runs, groups, size, tests, thresholds, answers, roots, category, inputs,
    values, count, weights, players, shares, side, levels, stack, failed, taken, needs, gains, out,
):  # fmt: skip
    """Add weighted Shapley values of the last row against each of the ``count`` before it.

    A mixture of the two rows reaches a leaf if it takes p players from the query, because the
    background row fails their tests on the path, and q from the background row, because the
    query fails theirs. The leaf's value times (p−1)! q! / (p+q)! goes to each of the first, and
    times p! (q−1)! / (p+q)! is taken from each of the second. Sets of background rows are bits,
    so one walk of a tree serves up to 64 of them. ``gains`` and ``loss`` are running totals:
    what they grow by below a test belongs to that test's player.
    """
    _read_levels(category, inputs, values, 0, count + 1, levels)
    for group in range(groups):
        for tree in range(runs[group], runs[group + 1]):
            for row in range(count):
                gains[row] = 0.0
            top, q, loss = 0, 0, 0.0
            stack[0], stack[1], stack[2] = roots[tree], -1 if count == 64 else (1 << count) - 1, 0
            while top >= 0:  # a frame is: node, rows, stage, the other child, the rows going there
                node, alive, stage = stack[top], stack[top + 1], stack[top + 2]
                if node < 0:
                    while alive:
                        row = _lowest_bit(alive)
                        alive &= alive - 1
                        weight = 0.0
                        for part in range(size):
                            margin = (row * groups + group) * size + part
                            weight += worth[~node * size + part] * weights[margin]
                        gains[row] += weight * shares[needs[row] * side + q]
                        loss += weight * shares[q * side + needs[row]]
                    top -= 5
                    continue
                n = tests[6 * node + 2]
                player = players[n]
                if stage == 0:  # the query's side
                    cell = count * inputs + n
                    own = _goes_right(tests, thresholds, answers, node, values[cell], levels[cell])
                    others, rest = 0, alive & ~failed[player]
                    while rest:
                        row = _lowest_bit(rest)
                        rest &= rest - 1
                        cell = row * inputs + n
                        way = _goes_right(
                            tests, thresholds, answers, node, values[cell], levels[cell]
                        )
                        others |= (way ^ own) << row
                    stack[top + 2] = 1
                    stack[top + 3], stack[top + 4] = tests[6 * node + 5 - own], others
                    child = tests[6 * node + 4 + own]
                    if not others:  # nothing to come back for
                        stack[top], stack[top + 2] = child, 0
                        continue
                    if taken[player]:
                        alive &= ~others
                    else:
                        failed[player] |= others
                        before = 0.0
                        while others:
                            row = _lowest_bit(others)
                            others &= others - 1
                            needs[row] += 1
                            before += gains[row]
                        out[player] -= before
                elif stage == 1:  # the other side
                    child = stack[top + 3]
                    alive = others = stack[top + 4]
                    if taken[player]:
                        stack[top], stack[top + 1], stack[top + 2] = child, alive, 0
                        continue
                    failed[player] &= ~others
                    after = 0.0
                    while others:
                        row = _lowest_bit(others)
                        others &= others - 1
                        needs[row] -= 1
                        after += gains[row]
                    out[player] += after + loss
                    stack[top + 2], taken[player] = 2, 1
                    q += 1
                else:
                    out[player] -= loss
                    taken[player] = 0
                    q -= 1
                    top -= 5
                    continue
                if alive:
                    top += 5
                    stack[top], stack[top + 1], stack[top + 2] = child, alive, 0
