import subprocess
import sys

import numpy as np
import pytest

from cbr_xai import metrics
from cbr_xai.consensus.agree import aggregate
from cbr_xai.consensus.alignment import alignment_matrix, confidence
from cbr_xai.consensus.ensemble import ensemble_mcf
from cbr_xai.errors import InputError


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (metrics.cosine, ([1, 2], [1, 2, 3]), r"b has shape \(3,\). Give shape \(2,\)"),
        (metrics.cosine, ([1, np.nan], [1, 2]), r"a\[1\] is nan"),
        (metrics.cosine, ([], []), "a is empty"),
        (metrics.normalise, ([[1, 2], [3]],), "equal length"),
        (metrics.sparsity, ([["red"]], [0]), "coded as numbers"),
        (metrics.sparsity, ([[np.inf]], [0]), "finite"),
        (metrics.sparsity, ([1, 2], [0, 0]), r"Give shape \(n, 2\)"),
        (metrics.top_features, ([1, 2], 0), "k must be a whole number"),
        (metrics.support, ([1, 2], [0, 1]), "True or False"),
        (metrics.proximity, ([[1]], [0], [-1]), r"span\[0\] is -1"),
        (metrics.path, ([0], [1], 1), "at least 2"),
        (metrics.robustness, ([0], [[0], [1]], [1], 0), "power"),
        (metrics.deletion, (lambda rows: rows, [0, 0], [1, 2], [[1, 1]]), "result of predict"),
        (aggregate, ([[1]], [1], "medain"), "Did you mean 'median'"),
        (aggregate, ([[1]], [1, 1]), "weights has shape"),
        (alignment_matrix, ([[[1]]],), "at least 2"),
        (confidence, ([[1, 2]],), "square"),
        (ensemble_mcf, ([0], [[1]], [1], None, ["a", "b"]), "2 names for 1"),
    ],
)
def test_message_names_the_fault(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(*arguments)


def test_measures_load_neither_pandas_nor_scipy():
    code = "import sys, cbr_xai.metrics; print({'pandas', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
