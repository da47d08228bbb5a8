"""The ``ggspatial`` command."""

import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ggspatial._warnings import one_warning_each


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    """Print a warning as one line, without its place in the source."""
    print(f"warning: {message}", file=sys.stderr)


@contextmanager
def _tidy_termination() -> Iterator[None]:
    """Let `kill` unwind the stack as Ctrl-C does, so that no scratch folder stays."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. A mistake gives one plain line and a non-zero status."""
    from ggspatial.cli.app import app

    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    with (
        warnings.catch_warnings(action="default", category=UserWarning),
        one_warning_each(),
        _tidy_termination(),
    ):
        warnings.showwarning = _show_warning
        try:
            return app(arguments, prog_name="ggspatial", standalone_mode=False) or 0
        except Exception as error:
            text = (
                error.format_message()
                if hasattr(error, "format_message")
                else str(error)
            )
            if isinstance(error, ModuleNotFoundError) and error.name:
                text = f"this needs the package {error.name}; install it with pip"
            elif isinstance(error, OSError) and error.filename:
                text = f"{error.filename}: {error.strerror}"
            line = " ".join(text.split()) or type(error).__name__
            print(f"error: {line}", file=sys.stderr)
            return getattr(error, "exit_code", 1)
