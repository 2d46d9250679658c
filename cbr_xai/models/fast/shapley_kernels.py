# mypy: ignore-errors
"""The inner loop for trees' Shapley values. See ``kernels.py`` for the rules."""

from cbr_xai.kernels import kernel, lowest_bit


def _goes_right(tests, thresholds, answers, node, value, level):
    return int(value > thresholds[3 * node]) | answers[tests[6 * node + 3] + level]


@kernel
def tree_shapley(
    worth, runs, groups, size, tests, thresholds, answers, roots, category, inputs,
    values, count, rights, weights, players, shares, side,
    levels, stack, failed, taken, needs, gains, out,
):  # fmt: skip
    """Add weighted Shapley values of the last row against each of the ``count`` before it.

    A mixture of the two rows reaches a leaf if it takes p players from the query, because the
    background row fails their tests on the path, and q from the background row, because the
    query fails theirs. The leaf's value times (p−1)! q! / (p+q)! goes to each of the first, and
    times p! (q−1)! / (p+q)! is taken from each of the second. Sets of background rows are bits,
    so one walk of a tree serves up to 63 of them. ``gains`` and ``loss`` are running totals:
    what they grow by below a test belongs to that test's player. ``rights`` remembers for each
    test the background rows that go right, with the sign bit set once they are known.
    """
    for row in range(count + 1):
        for n in range(inputs):
            value = values[row * inputs + n]
            levels[row * inputs + n] = int(value) if category[n] else int(value == value)
    for group in range(groups):
        for tree in range(runs[group], runs[group + 1]):
            for row in range(count):
                gains[row] = 0.0
            top, q, loss = 0, 0, 0.0
            stack[0], stack[1], stack[2] = roots[tree], (1 << count) - 1, 0
            while top >= 0:  # a frame is: node, rows, stage, the other child, the rows going there
                node, alive, stage = stack[top], stack[top + 1], stack[top + 2]
                if node < 0:
                    while alive:
                        row = lowest_bit(alive)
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
                    right = rights[node]
                    if right >= 0:
                        right = -1 << count
                        for row in range(count):
                            cell = row * inputs + n
                            way = _goes_right(
                                tests, thresholds, answers, node, values[cell], levels[cell]
                            )
                            right |= way << row
                        rights[node] = right
                    others = alive & ~failed[player] & (right ^ -own)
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
                            row = lowest_bit(others)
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
                        row = lowest_bit(others)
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
