"""Packages that only some users need."""

from importlib import import_module
from typing import Any


def import_extra(module: str, extra: str) -> Any:
    """Import a module, or say which of our extras installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        command = f"pip install 'ggspatial[{extra}]'"
        raise ModuleNotFoundError(
            f"this needs the package {error.name}; install it with {command}"
        ) from None
