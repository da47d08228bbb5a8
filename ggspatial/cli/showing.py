"""Maps and the report."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ggspatial import inspection, plot
from ggspatial._atomic import atomic_path
from ggspatial.cli.files.spelling import note
from ggspatial.cli.files.writing import check_suffix, write_table
from ggspatial.cli.inputs import Input, as_of, open_model, read_input, with_observed
from ggspatial.cli.options import Dividing, Reading, Studying, Using
from ggspatial.cli.page_options import Splitting, Titling
from ggspatial.cli.parcel_ids import id_columns, with_parcel_ids
from ggspatial.cli.scoring import RASTERS
from ggspatial.cli.training import is_id
from ggspatial.cli.valuing import (
    read_amounts,
    read_land,
    read_previous,
    with_columns_of,
)
from ggspatial.estimators.base import fitted_of
from ggspatial.report import write_map, write_report

PICTURES = (".png", ".pdf", ".svg")
POLYGONS = (".gpkg", ".geojson")
UNTITLED = Titling()
UNSPLIT = Splitting()


def chosen_class(model: Any, label: str | None, is_needed: bool) -> Any:
    """The class that --class names, as the model holds it."""
    classes = fitted_of(model).response.classes
    by_text = {
        str(label): label for label in ([] if classes is None else classes.tolist())
    }
    if label not in by_text and (label is not None or (is_needed and len(by_text) > 2)):
        raise ValueError(f"--class must be one of the model's classes: {list(by_text)}")
    return None if label is None else by_text[label]


def draw(
    model_path: Path,
    path: Path,
    output: Path,
    show: str,
    furnishings: dict[str, bool],
    resolution: float | None,
    dividing: Dividing,
    using: Using,
    reading: Reading,
    titling: Titling = UNTITLED,
    label: str | None = None,
) -> None:
    """Write a picture, a web page, polygons or a raster, as the output's name says."""
    check_suffix(output, (*PICTURES, ".html", *POLYGONS, *RASTERS))
    suffix = output.suffix.lower()
    if suffix in RASTERS and show != "effect":
        raise ValueError(
            "a GeoTIFF shows the effect, so give --show effect; regions go to .gpkg"
        )
    if (resolution is not None and suffix not in RASTERS) or (
        any(furnishings.values()) and suffix not in PICTURES
    ):
        raise ValueError(
            "--resolution is for a GeoTIFF, "
            "and --points and --basemap are for a picture"
        )
    if (dividing.include or label or titling != Titling()) and suffix != ".html":
        raise ValueError(
            "--include is for a web page, which ends in .html; so are --title, --unit "
            "and --label"
        )
    model = open_model(model_path, using)
    found = read_input(model, path, reading, using)
    X = found.X
    options = {"output": chosen_class(model, dividing.class_, is_needed=True)}
    if show == "regions" or suffix == ".html":
        options |= {
            "n_regions": dividing.n_regions,
            "compactness": dividing.compactness,
        }
    if suffix not in (*RASTERS, ".html"):
        options["y"] = _observed_if_any(model, found)
    if suffix in RASTERS:
        from ggspatial import raster

        raster.location_effect(model, X, output, resolution=resolution, **options)
    elif suffix == ".html":
        # What was observed at its own date is no test of a value at another.
        y = None if using.as_of else _observed_if_any(model, found)
        rows = _by_id(model, found)
        if label is not None:
            names = found.table.categories(found.table.require(label))[X.index]
            options["label"] = names.set_axis(rows.index)
        write_map(
            model,
            rows,
            output,
            include=_included(dividing),
            **vars(titling),
            y=None if y is None else y.to_numpy(),
            as_of=next(iter(as_of(model, using).values()), None),
            **options,
        )
    elif suffix in POLYGONS and show == "regions":
        write_table(inspection.regions(model, X, **options), output)
    elif suffix in POLYGONS:
        write_table(inspection.location_effect(model, X, **options), output)
    else:
        figure = Figure((8, 7), layout="constrained")
        picture: Any = plot.regions if show == "regions" else plot.location_effect
        picture(model, X, ax=figure.subplots(), **options, **furnishings)
        with atomic_path(output) as scratch:
            figure.savefig(scratch, dpi=200, bbox_inches="tight")
    print(f"Wrote {output}")


def _included(dividing: Dividing) -> list[str]:
    """The names in each --include."""
    return [name.strip() for text in dividing.include or [] for name in text.split(",")]


def _by_id(model: Any, found: Input) -> pd.DataFrame:
    """The rows under the table's own ids, if it has any, as the pages name them."""
    X = with_parcel_ids(model, found)
    ids = [name for name in id_columns(model, found.table) if is_id(found.table, name)]
    return X.set_axis(pd.Index(found.table.categories(ids[0])[X.index])) if ids else X


def _observed_if_any(model: Any, found: Input) -> Any:
    """The target's column, blanks and all, if the table has one that can be read."""
    response = fitted_of(model).response
    name = found.table.find(response.name)
    if name is not None and response.classes is not None:
        return found.table.categories(name)[found.X.index]
    try:
        return (
            None
            if name is None
            else found.table.numbers(name)[found.X.index].astype(float)
        )
    except ValueError as error:
        note(f"the map shows no observed values ({error})")
        return None


def report(
    model_path: Path,
    path: Path,
    output: Path,
    target: str | None,
    studying: Studying,
    dividing: Dividing,
    reading: Reading,
    titling: Titling = UNTITLED,
    previous_as_of: str | None = None,
    splitting: Splitting = UNSPLIT,
) -> None:
    """Write the report on the rows that have an observed value."""
    check_suffix(output, (".html",))
    model = open_model(model_path, Using(threads=studying.threads))
    found = read_input(model, path, reading, Using())
    X, y = with_observed(model, found, target)
    found = found._replace(X=X)
    previous = read_previous(model, found, studying.previous, reading)
    chosen = chosen_class(model, dividing.class_, is_needed=False)
    earlier = as_of(model, Using(previous_as_of), "--previous-as-of")
    using = Using(studying.as_of, threads=studying.threads)
    land = read_land(found, splitting.land, using)
    building = read_amounts(found, splitting.building)
    found = found._replace(X=with_columns_of([previous, land], X, path, reading, using))
    previous, land, building = (
        given.to_numpy() if isinstance(given, pd.Series) else given
        for given in (previous, land, building)
    )
    write_report(
        model,
        _by_id(model, found),
        y.to_numpy(),
        output,
        dividing.n_regions,
        compactness=dividing.compactness,
        output=chosen,
        as_of=next(iter(as_of(model, Using(studying.as_of)).values()), None),
        previous=previous,
        previous_as_of=next(iter(earlier.values()), None),
        land=land,
        building=building,
        property_type=studying.property_type,
        cod_range=studying.cod_range,
        include=_included(dividing),
        **vars(titling),
    )
    print(f"Wrote {output}")
