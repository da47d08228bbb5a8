"""Fetch the publishers' files."""

import os
from pathlib import Path

import pooch


def fetch(name: str) -> Path:
    """Return the local copy of a registered file, downloading it if it is absent."""
    named = os.environ.get("GGSPATIAL_DATA") or pooch.os_cache("ggspatial")
    folder = Path(named).expanduser().resolve()
    store = pooch.create(folder, base_url="")
    store.load_registry(Path(__file__).with_name("registry.txt"))
    path = folder / name
    url = store.get_url(name)
    if path.exists():
        # Left to itself, pooch would overwrite a file that the user put there.
        if pooch.file_hash(str(path)) != store.registry[name]:
            raise ValueError(
                f"{path} is not the published file (its SHA-256 differs); "
                f"replace it from {url}"
            )
        return path
    try:
        return Path(store.fetch(name))
    except OSError as error:
        raise FileNotFoundError(
            f"could not download {name} ({type(error).__name__}). "
            f"Get it from {url} and save it as {path}, "
            "or set GGSPATIAL_DATA to a folder that holds it"
        ) from error
