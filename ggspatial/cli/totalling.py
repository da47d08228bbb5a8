"""Totals from the command line."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial import inspection
from ggspatial.cli.files.reading import read_polygons
from ggspatial.cli.files.spelling import Table
from ggspatial.cli.files.writing import TABLES, check_suffix, write_table
from ggspatial.cli.inputs import Input, open_model, read_input
from ggspatial.cli.options import Gridding, Reading, Totalling, Using
from ggspatial.cli.parcel_ids import with_parcel_ids
from ggspatial.cli.rows import describe
from ggspatial.cli.scoring import RASTERS, grid_options
from ggspatial.cli.spreading import refuse_unused
from ggspatial.model.wording import amount

PRINTED_GROUPS = 20


def _weights(table: Table, name: str, rows: pd.Index) -> pd.Series:
    """The column's numbers for these rows. An error names any that is no weight."""
    weights = table.numbers(name)[rows].astype(float)
    if len(bad := rows[~(np.isfinite(weights) & (weights >= 0))]):
        problem = f"the weight {weights.name!r} is missing, negative or infinite"
        raise ValueError(f"{describe(bad, problem)}; give 0 to leave a row out")
    return weights


def _of_rows(
    model: Any,
    found: Input,
    polygons: gpd.GeoDataFrame | None,
    totalling: Totalling,
    options: dict[str, Any],
) -> pd.DataFrame:
    """The totals of a table's rows."""
    table, _, X = found
    lost = table.frame.index.difference(X.index)
    if len(lost) and not totalling.skip_incomplete:
        problem = describe(lost, "not scored, so a total would be short")
        raise ValueError(f"{problem}. Correct this, or give --skip-incomplete")
    by: Any = polygons
    if polygons is None and totalling.by:
        by = table.categories(totalling.by)[X.index]
    weights = _weights(table, totalling.weights, X.index) if totalling.weights else None
    X = with_parcel_ids(model, found)
    return inspection.totals(model, X, by, weights=weights, **options)


def total(
    model_path: Path,
    path: Path | None,
    output: Path,
    totalling: Totalling,
    using: Using,
    gridding: Gridding,
    reading: Reading,
) -> None:
    """Write a line for each group or polygon."""
    check_suffix(output, TABLES)
    statistic = totalling.statistic or ("sum" if totalling.above is None else "share")
    if (statistic == "share") != (totalling.above is not None):
        raise ValueError("--statistic share and --above go together")
    options: dict[str, Any] = {
        "statistic": statistic,
        "threshold": totalling.above,
        "coverage": totalling.interval,
    }
    given = {"per": totalling.per, "min_covered": totalling.min_covered}
    of_ground = {name: value for name, value in given.items() if value is not None}
    model = open_model(model_path, using.threads)
    polygons = None
    if totalling.by and Path(totalling.by).is_file():
        polygons = read_polygons(Path(totalling.by), totalling.by_layer, "--by-layer")
    else:
        refuse_unused(totalling, "by_layer", purpose="a file given as --by")

    if path is None or path.suffix.lower() in RASTERS:
        from ggspatial import raster

        if column := totalling.weights or (polygons is None and totalling.by):
            raise ValueError(
                f"a grid has no column {column!r}; "
                "it takes no --weights, and --by must be a file of polygons"
            )
        refuse_unused(totalling, "skip_incomplete", purpose="a table, not a grid")
        options |= of_ground | grid_options(model, path, gridding, using, reading)
        found = raster.totals(model, by=polygons, **options)
    elif of_ground or gridding != Gridding():
        raise ValueError(
            "--resolution, --constant, --per and --min-covered are for a grid, "
            "not a table"
        )
    else:
        rows = read_input(model, path, reading, using.as_of)
        found = _of_rows(model, rows, polygons, totalling, options)

    shown = pd.DataFrame(found.loc[:, "estimate":])
    if not isinstance(found, gpd.GeoDataFrame):
        name = found.index.name
        found = found.reset_index(names="group" if name in (None, *found) else name)
    write_table(found, output)
    print(shown.to_string(max_rows=PRINTED_GROUPS, float_format=amount))
    print(f"Wrote {len(found):,} totals to {output}")
