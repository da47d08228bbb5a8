"""Filling a template, with everything escaped."""

import os
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ggspatial._atomic import atomic_path

_TEMPLATES = Environment(
    loader=PackageLoader("ggspatial.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
# Bokeh's JSON defines an object where it first appears, so its order must stay.
_TEMPLATES.policies["json.dumps_kwargs"] = {
    "sort_keys": False,
    "separators": (",", ":"),
}


def write_page(template: str, path: str | os.PathLike[str], **values: Any) -> None:
    """Write the page whole, or not at all."""
    with atomic_path(path) as scratch:
        scratch.write_text(
            _TEMPLATES.get_template(template).render(values), encoding="utf-8"
        )
