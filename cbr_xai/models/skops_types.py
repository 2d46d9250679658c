"""What a skops file may hold beyond that which skops trusts: fitted state, and plain arithmetic."""

import importlib

# Whatever these modules of scikit-learn define only computes. None calls what a file names.
_MODULES = {
    f"sklearn.{name}"
    for name in (
        *("_loss.link", "_loss.loss", "gaussian_process.kernels", "model_selection._split"),
        *("feature_selection._mutual_info", "feature_selection._univariate_selection"),
        *("metrics._classification", "metrics._dist_metrics", "metrics._ranking"),
        *("metrics._regression", "neural_network._stochastic_optimizers"),
    )
}
_NAMES = {
    "functools": "partial",  # it can only bind a function that is itself trusted
    "numpy": "dtype number mean median",
    "scipy.interpolate._bsplines": "BSpline",
    "scipy._lib.array_api_compat.numpy._aliases": "asarray",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.cluster._bisect_k_means": "_BisectingTree",
    "sklearn.cluster._kmeans": "_kmeans_single_elkan _kmeans_single_lloyd",
    "sklearn.compose._column_transformer": "make_column_selector _RemainderColsList",
    "sklearn.ensemble._hist_gradient_boosting.binning": "_BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.gaussian_process._gpc": "_BinaryGaussianProcessClassifierLaplace",
    "sklearn.impute._iterative": "_ImputerTriplet",
    "sklearn.metrics._scorer": "_CurveScorer _MultimetricScorer _PassthroughScorer _Scorer",
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils.validation": "check_array",
}


def is_harmless(full_name: str) -> bool:
    module, _, name = full_name.rpartition(".")
    if module in _MODULES:  # but not what the module has only imported
        found = getattr(importlib.import_module(module), name, None)
        return getattr(found, "__module__", None) == module
    return name in _NAMES.get(module, "").split()
