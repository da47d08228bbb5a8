"""Maps and the report."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ggspatial import inspection, plot
from ggspatial.cli.files.pictures import PICTURES, write_picture
from ggspatial.cli.files.spelling import note
from ggspatial.cli.files.writing import POLYGONS, check_suffix, write_table
from ggspatial.cli.inputs import Input, as_of, open_model, read_input, with_observed
from ggspatial.cli.options import (
    Dividing,
    Drawing,
    Reading,
    Studying,
    Titling,
    Using,
    listed,
)
from ggspatial.cli.parcel_ids import id_columns, with_parcel_ids
from ggspatial.cli.scoring import RASTERS
from ggspatial.cli.spreading import refuse_unused
from ggspatial.cli.training import is_id
from ggspatial.cli.valuing import (
    read_amounts,
    read_land,
    read_previous,
    with_columns_of,
)
from ggspatial.estimators.base import fitted_of
from ggspatial.report import write_map, write_report


def chosen_class(model: Any, label: str | None, is_needed: bool = True) -> Any:
    """The class that --class names, as the model holds it."""
    classes = fitted_of(model).response.classes
    by_text = {} if classes is None else {str(each): each for each in classes.tolist()}
    if label not in by_text and (label is not None or (is_needed and len(by_text) > 2)):
        raise ValueError(f"--class must be one of the model's classes: {list(by_text)}")
    return None if label is None else by_text[label]


def write_map_picture(
    picture: Any, path: Path, drawing: Drawing, /, **arguments: Any
) -> None:
    """Of one of the maps of `plot`."""
    draw = partial(picture, points=drawing.points, basemap=drawing.basemap, **arguments)
    write_picture(draw, path, (8, 7), is_cropped=True)


def check_map_options(
    output: Path, show: str, drawing: Drawing, dividing: Dividing, titling: Titling
) -> None:
    """Refuse the options that this kind of map would not use."""
    suffix = output.suffix.lower()
    if suffix not in RASTERS:
        refuse_unused(drawing, "resolution", purpose="a GeoTIFF")
    if suffix not in PICTURES:
        refuse_unused(drawing, "points", "basemap", purpose="a picture")
    if suffix == ".html":
        refuse_unused(drawing, "show", purpose="other files: a web page has every view")
        return
    page = "a web page, which ends in .html"
    refuse_unused(drawing, "label", purpose=page)
    refuse_unused(dividing, "include", purpose=page)
    refuse_unused(titling, "title", "unit", purpose=page)
    if show != "regions":
        refuse_unused(dividing, "n_regions", "compactness", purpose="a map of regions")


def draw(
    model_path: Path,
    path: Path,
    output: Path,
    drawing: Drawing,
    dividing: Dividing,
    titling: Titling,
    using: Using,
    reading: Reading,
) -> None:
    """Write a picture, a web page, polygons or a raster, as the output's name says."""
    check_suffix(output, (*PICTURES, ".html", *POLYGONS, *RASTERS))
    suffix = output.suffix.lower()
    show = drawing.show or "regions"
    resolution, label = drawing.resolution, drawing.label
    if suffix in RASTERS and show != "effect":
        raise ValueError(
            "a GeoTIFF shows the effect, so give --show effect; regions go to .gpkg"
        )
    check_map_options(output, show, drawing, dividing, titling)
    model = open_model(model_path, using.threads)
    found = read_input(model, path, reading, using.as_of)
    X = found.X
    options = {"output": chosen_class(model, dividing.class_)}
    if show == "regions" or suffix == ".html":
        options.update(n_regions=dividing.n_regions, compactness=dividing.compactness)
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
            names = found.table.categories(label)[X.index]
            options["label"] = names.set_axis(rows.index)
        write_map(
            model,
            rows,
            output,
            include=listed(dividing.include),
            **vars(titling),
            y=None if y is None else y.to_numpy(),
            as_of=as_of(model, using.as_of),
            **options,
        )
    elif suffix in POLYGONS and show == "regions":
        write_table(inspection.regions(model, X, **options), output)
    elif suffix in POLYGONS:
        write_table(inspection.location_effect(model, X, **options), output)
    else:
        picture = plot.regions if show == "regions" else plot.location_effect
        write_map_picture(picture, output, drawing, model=model, X=X, **options)
    print(f"Wrote {output}")


def _by_id(model: Any, found: Input) -> pd.DataFrame:
    """The rows under the table's own ids, if it has any, as the pages name them."""
    X = with_parcel_ids(model, found)
    ids = [name for name in id_columns(model, found.table) if is_id(found.table, name)]
    return X.set_axis(pd.Index(found.table.categories(ids[0])[X.index])) if ids else X


def _observed_if_any(model: Any, found: Input) -> Any:
    """The target's column, blanks and all, if the table has one that can be read."""
    response = fitted_of(model).response
    name = found.table.find(response.name)
    if name is None:
        return None
    if response.classes is not None:
        return found.table.categories(name)[found.X.index]
    try:
        return read_amounts(found, name)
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
    titling: Titling,
    reading: Reading,
) -> None:
    """Write the report on the rows that have an observed value."""
    check_suffix(output, (".html",))
    model = open_model(model_path, studying.threads)
    found = read_input(model, path, reading)
    X, y = with_observed(model, found, target)
    found = found._replace(X=X)
    previous = read_previous(model, found, studying.previous, reading)
    chosen = chosen_class(model, dividing.class_, is_needed=False)
    earlier = as_of(model, studying.previous_as_of, "--previous-as-of")
    land = read_land(found, studying.land, studying.threads)
    building = read_amounts(found, studying.building)
    X = with_columns_of([previous, land], X, path, reading, studying.as_of)
    previous, land, building = (
        given.to_numpy() if isinstance(given, pd.Series) else given
        for given in (previous, land, building)
    )
    write_report(
        model,
        _by_id(model, found._replace(X=X)),
        y.to_numpy(),
        output,
        dividing.n_regions,
        compactness=dividing.compactness,
        output=chosen,
        as_of=as_of(model, studying.as_of),
        previous=previous,
        previous_as_of=earlier,
        land=land,
        building=building,
        property_type=studying.property_type,
        cod_range=studying.cod_range,
        include=listed(dividing.include),
        **vars(titling),
    )
    print(f"Wrote {output}")
