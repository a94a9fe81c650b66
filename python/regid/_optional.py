"""Packages that only some features need."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType


def require(module: str, purpose: str, package: str | None = None) -> ModuleType:
    package = package or module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(f"{purpose} needs {package}: pip install {package}") from error
