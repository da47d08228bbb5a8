"""Write a file completely or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds.

    Files written beside the scratch path (the parts of a shapefile) move with it. A
    file that is replaced keeps its permissions, and a link keeps pointing to it.
    """
    named = Path(path)
    target = named.resolve() if named.is_symlink() else named
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"cannot write {target}: the folder {target.parent} does not exist"
        )
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".ggspatial-") as folder:
        yield Path(folder) / named.name
        for written in Path(folder).iterdir():
            with written.open("rb+") as stream:
                os.fsync(stream.fileno())
            destination = (
                target if written.name == named.name else named.with_name(written.name)
            )
            if destination.exists():
                shutil.copymode(destination, written)
            written.replace(destination)
