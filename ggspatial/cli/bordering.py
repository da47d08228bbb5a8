"""Maps and tables of borders."""

from pathlib import Path
from typing import Any

import geopandas as gpd

from ggspatial import inspection, plot
from ggspatial.cli.files.pictures import PICTURES
from ggspatial.cli.files.reading import read_polygons
from ggspatial.cli.files.writing import (
    PLAIN_TABLES,
    POLYGONS,
    check_suffix,
    write_table,
)
from ggspatial.cli.inputs import Input, open_model, read_input, with_observed
from ggspatial.cli.options import Bordering, Dividing, Drawing, Reading, Titling, Using
from ggspatial.cli.showing import check_map_options, chosen_class, write_map_picture
from ggspatial.cli.spreading import refuse_unused
from ggspatial.estimators.base import fitted_of
from ggspatial.inspection.learned_borders import whole_borders

PRINTED_BORDERS = 20


def _named(shapes: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Indexed by the first column that tells them apart, text before numbers."""
    table = shapes.drop(columns=shapes.active_geometry_name)
    names = [*table.select_dtypes(exclude="number"), *table.select_dtypes("integer")]
    unique = [name for name in names if table[name].nunique() == len(table)]
    return shapes.set_index(unique[0]) if unique else shapes


def _across(bordering: Bordering, found: Input) -> Any:
    """The shapes in the file that --across names, or the labels in its column."""
    given = str(bordering.across)
    if Path(given).is_file():
        shapes = read_polygons(Path(given), bordering.across_layer, "--across-layer")
        return _named(shapes)
    return found.table.categories(given)[found.X.index]


def draw_borders(
    model_path: Path,
    path: Path,
    output: Path,
    drawing: Drawing,
    dividing: Dividing,
    bordering: Bordering,
    titling: Titling,
    using: Using,
    reading: Reading,
) -> None:
    """Write learned borders, or the jumps at given ones, as a picture or as lines."""
    if drawing.show not in (None, "borders"):
        raise ValueError("--across and --target go with --show borders")
    check_suffix(output, (*PICTURES, *POLYGONS, *PLAIN_TABLES))
    check_map_options(output, "borders", drawing, dividing, titling)
    if not Path(bordering.across or "").is_file():
        refuse_unused(bordering, "across_layer", purpose="a file given as --across")
    model = open_model(model_path, using.threads)
    found = read_input(model, path, reading, using.as_of)
    X, y = with_observed(model, found, bordering.target)
    options = {"X": X, "y": y, "output": chosen_class(model, dividing.class_)}
    if bordering.across is not None:
        options["across"] = _across(bordering, found._replace(X=X))
    if output.suffix.lower() in PICTURES:
        picture = plot.borders if bordering.across is None else plot.jumps
        write_map_picture(picture, output, drawing, model=model, **options)
        print(f"Wrote {output}")
        return
    if bordering.across is None:
        table = whole_borders(inspection.borders(model, **options))
    else:
        table = inspection.jumps(model, **options)
    write_table(table, output)
    if table.empty:
        print(f"No step in {fitted_of(model).response.name} passes the test.")
    else:
        shown = table.drop(columns="geometry")
        print(
            shown.to_string(
                index=False, max_rows=PRINTED_BORDERS, float_format="{:.3g}".format
            )
        )
    print(f"Wrote {len(table):,} borders to {output}")
