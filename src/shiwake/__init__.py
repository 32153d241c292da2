"""Sort texts into your classes, and say unknown at an error rate that you set."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shiwake.lib.errors import UserError
from shiwake.lib.quiet import silence

if TYPE_CHECKING:
    from shiwake.api import load
    from shiwake.estimator import OpenSetClassifier

__all__ = ["OpenSetClassifier", "UserError", "load"]

# Every way in (CLI, Python, MLflow model, Prefect and Ray workers) imports this file before any library.
silence()

_LAZY = {"load": "shiwake.api", "OpenSetClassifier": "shiwake.estimator"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'shiwake' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
