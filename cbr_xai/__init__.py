"""One explanation per prediction, checked against the model and kept for audit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cbr_xai.audit.audit import Audit as Audit
    from cbr_xai.engine import Engine as Engine
    from cbr_xai.errors import CbrXaiError as CbrXaiError
    from cbr_xai.explanation import Explanation as Explanation
    from cbr_xai.explanation import Failure as Failure
    from cbr_xai.policy.policy import Policy as Policy

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "Audit": "audit.audit",
    "CbrXaiError": "errors",
    "Engine": "engine",
    "Explanation": "explanation",
    "Failure": "explanation",
    "Policy": "policy.policy",
}
__all__ = ["Audit", "CbrXaiError", "Engine", "Explanation", "Failure", "Policy"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cbr_xai' has no attribute {name!r}")
    return getattr(import_module(f"cbr_xai.{_HOMES[name]}"), name)
