"""Progress and cancellation for members that run on other threads."""

from concurrent.futures import CancelledError
from typing import Any, Self

from tqdm import tqdm


class Monitor:
    """Counts rounds.

    Once its block is left, by Ctrl-C for instance, members stop at their next round.
    """

    def __init__(self, verbose: bool = False, total: int | None = None) -> None:
        self._bar = (
            tqdm(total=total, desc="Fitting", unit=" rounds") if verbose else None
        )
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        if self._bar is not None:
            self._bar.close()

    def __reduce__(self) -> Any:
        return Monitor, ()  # a member in another process reports to no one

    def tick(self) -> None:
        """Count one round. Raises CancelledError if the fit has been abandoned."""
        if self._closed:
            raise CancelledError
        if self._bar is not None:
            self._bar.update()
