"""Filling a template, with everything escaped."""

import os
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ggspatial import __version__
from ggspatial._atomic import atomic_path
from ggspatial.plot.disclosure import Disclosure
from ggspatial.plot.subject import Subject
from ggspatial.report.sections import Gallery, Listing, Picture, Section

_TEMPLATES = Environment(
    loader=PackageLoader("ggspatial.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.tests["gallery"] = lambda part: isinstance(part, Gallery)
_TEMPLATES.tests["listing"] = lambda part: isinstance(part, Listing)
_TEMPLATES.tests["picture"] = lambda part: isinstance(part, Picture)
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


def write_sections(
    path: str | os.PathLike[str],
    subject: Subject,
    scope: str,
    sections: list[Section | None],
    disclosure: Disclosure,
) -> None:
    """Write a report. `scope` follows its conclusions."""
    if not disclosure.observed:
        scope += (
            " What was observed is given only for groups of at least "
            f"{disclosure.min_rows} rows."
        )
    write_page(
        "report.html",
        path,
        subject=subject,
        scope=scope,
        version=__version__,
        sections=[section for section in sections if section is not None],
    )
