"""Warnings about users' data, given once for each call."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_PACKAGE = os.path.dirname(__file__) + os.sep
_topics_given: ContextVar[set[str] | None] = ContextVar("topics_given", default=None)
_is_muted = ContextVar("is_muted", default=False)


@contextmanager
def one_warning_each() -> Iterator[None]:
    """Give only the first warning on each topic, in a block or a function."""
    given = _topics_given.get()
    token = _topics_given.set(set() if given is None else given)
    try:
        yield
    finally:
        _topics_given.reset(token)


@contextmanager
def without_warnings() -> Iterator[None]:
    """Give none in a block. Unlike a filter, this leaves other threads alone."""
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)


def warn(topic: str, message: str) -> None:
    """Warn from the user's own line."""
    if _is_muted.get():
        return
    given = _topics_given.get()
    if given is not None:
        if topic in given:
            return
        given.add(topic)
    level = 1
    frame = sys._getframe()
    while frame.f_back and (
        frame.f_code.co_filename.startswith(_PACKAGE)
        or frame.f_globals.get("__name__") == "contextlib"
    ):
        frame = frame.f_back
        level += 1
    warnings.warn(message, stacklevel=level)
