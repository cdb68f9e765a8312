"""Imports of the libraries that are not installed with this package."""

import importlib
from typing import Any


def import_optional(library: str) -> Any:
    try:
        return importlib.import_module(library)
    except ModuleNotFoundError as error:
        raise ImportError(f"cannot import {library}; run: pip install {library}") from error
