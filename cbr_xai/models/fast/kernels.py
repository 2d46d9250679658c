# mypy: ignore-errors
"""The inner loops of compiled models.

Every array arrives as a bare pointer to its cells, row after row, so that no time goes on
checking bounds. The class that binds a kernel describes its arrays. Sums are made in one
fixed order, so that a row's output does not depend on the rows beside it.
"""

import math

import numpy as np

from cbr_xai.kernels import kernel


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


@kernel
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


@kernel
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


@kernel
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


@kernel
def exponentials(values, count):
    """The C library's exponential, which the boosters use and numpy's may differ from."""
    for n in range(count):
        values[n] = math.exp(values[n])
