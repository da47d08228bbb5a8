"""Writing pictures, whole or not at all."""

from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

from ggspatial._atomic import atomic_path

PICTURES = (".png", ".pdf", ".svg")


def write_picture(
    draw: Callable[..., object],
    output: Path,
    size: tuple[float, float] = (8, 4.5),
    *,
    is_cropped: bool = False,
) -> None:
    """Write what `draw` puts on the new axes that it is given as ``ax``."""
    figure = Figure(size, layout="constrained")
    draw(ax=figure.subplots())
    with atomic_path(output) as scratch:
        figure.savefig(scratch, dpi=200, bbox_inches="tight" if is_cropped else None)
