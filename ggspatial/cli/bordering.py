"""Maps and tables of borders."""

from pathlib import Path
from typing import Any

import geopandas as gpd
from matplotlib.figure import Figure

from ggspatial import inspection, plot
from ggspatial._atomic import atomic_path
from ggspatial.cli.files.reading import read_polygons
from ggspatial.cli.files.writing import check_suffix, write_table
from ggspatial.cli.grouping import PLAIN_TABLES
from ggspatial.cli.inputs import Input, open_model, read_input, with_observed
from ggspatial.cli.options import Bordering, Reading, Using
from ggspatial.cli.showing import PICTURES, POLYGONS, chosen_class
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
        return _named(
            read_polygons(Path(given), bordering.across_layer, "--across-layer")
        )
    return found.table.categories(found.table.require(given))[found.X.index]


def draw_borders(
    model_path: Path,
    path: Path,
    output: Path,
    furnishings: dict[str, bool],
    class_: str | None,
    bordering: Bordering,
    using: Using,
    reading: Reading,
) -> None:
    """Write learned borders, or the jumps at given ones, as a picture or as lines."""
    check_suffix(output, (*PICTURES, *POLYGONS, *PLAIN_TABLES))
    is_picture = output.suffix.lower() in PICTURES
    if any(furnishings.values()) and not is_picture:
        raise ValueError("--points and --basemap are for a picture")
    model = open_model(model_path, using)
    found = read_input(model, path, reading, using)
    X, y = with_observed(model, found, bordering.target)
    options = {"X": X, "y": y, "output": chosen_class(model, class_, is_needed=True)}
    if bordering.across is not None:
        options["across"] = _across(bordering, found._replace(X=X))
    if is_picture:
        figure = Figure((8, 7), layout="constrained")
        picture: Any = plot.borders if bordering.across is None else plot.jumps
        picture(model, ax=figure.subplots(), **options, **furnishings)
        with atomic_path(output) as scratch:
            figure.savefig(scratch, dpi=200, bbox_inches="tight")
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
