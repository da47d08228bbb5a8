"""The lines at which the outcome really steps."""

from typing import Any

import geopandas as gpd
import numpy as np

from ggspatial._checks import check_coverage
from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.atlas import atlas_of
from ggspatial.inspection.inferring.border_study import border_study_of
from ggspatial.inspection.inferring.observations import Observations, held_by, observe
from ggspatial.inspection.inferring.sides import joined
from ggspatial.inspection.results import effect_columns


def _observations(
    model: GGModel, X: Any, y: Any, column: int, output: Any
) -> Observations:
    if (X is None) != (y is None):
        raise ValueError("give both X and y, or neither")
    if X is not None:
        return observe(model, X, y)[1]
    if (kept := held_by(fitted_of(model), column, output)) is None:
        raise ValueError(
            "a border is tested against the rows, and this model does not hold them; "
            "give X and y"
        )
    return kept


@one_warning_each()
def borders(
    model: GGModel,
    *,
    X: Any = None,
    y: Any = None,
    coverage: float = 0.9,
    layer: str | None = None,
    output: Any = None,
) -> gpd.GeoDataFrame:
    """The borders at which the outcome steps between like rows, each with its size.

    A border must explain more than any that the same search finds on smooth ground, so
    fewer than 1 in 20 tables without a step show one.

    Parameters
    ----------
    model : fitted estimator
    X, y : table with the training columns, and array of shape (n_rows,), optional
        By default the training rows, which only a model with kriging holds.
    coverage, output
        As in `jumps`.
    layer : str, optional
        Borders run between its sites. By default the first layer with geometry.

    Returns
    -------
    GeoDataFrame
        A row for each piece of line, which parts ``site_a``, on the lower side, from
        ``site_b``. For a network the line is the link. The other columns are those of
        the whole ``border`` (from 1, the strongest first): its ``gain`` in log
        likelihood; ``jump``, ``percent``, ``lower`` and ``upper``, as in `jumps`; and
        ``p_value``, the chance of so strong a border anywhere on smooth ground.
        ``dissolve("border")`` gives a row for each. With no border the table is empty.
    """
    check_coverage(coverage)
    fitted = fitted_of(model)
    atlas = atlas_of(fitted, layer)
    (column,) = atlas.columns
    seen = _observations(model, X, y, column, output)
    study = border_study_of(model, seen, column, output)
    found = study.borders
    labels = study.ground.labels_of_sites(found.labels[study.ground.graph.site])
    sites, lines = atlas.borders
    numbers = found.numbers(labels[sites])
    pieces = np.flatnonzero(numbers >= 0)
    pieces = pieces[np.lexsort([numbers[pieces], -found.gains[numbers[pieces]]])]
    numbers = numbers[pieces]
    first, second = sites[pieces].T
    is_rising = (labels[first] < labels[second]) == (found.steps.sizes[numbers] > 0)
    columns = {
        "border": np.cumsum(np.diff(numbers, prepend=-1) != 0),
        "site_a": np.where(is_rising, first, second),
        "site_b": np.where(is_rising, second, first),
    }
    steps = found.steps._replace(sizes=np.abs(found.steps.sizes))
    of_borders = {"gain": found.gains} | effect_columns(fitted, "jump", steps, coverage)
    of_borders["p_value"] = found.p_values
    columns |= {name: values[numbers] for name, values in of_borders.items()}
    return atlas.frame(columns, lines[pieces])


def whole_borders(pieces: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """The table of `borders` with a row for each border, its pieces joined."""
    table = pieces.drop(columns=["site_a", "site_b"]).drop_duplicates("border")
    lines = joined(pieces.geometry.to_numpy(), pieces["border"].to_numpy() - 1)
    geometry = gpd.array.from_shapely(lines, crs=pieces.crs)
    return table.reset_index(drop=True).set_geometry(geometry)
