"""The step in the outcome at borders that the user gives."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.stats import false_discovery_control

from ggspatial._blas import one_blas_thread
from ggspatial._checks import check_coverage
from ggspatial._warnings import one_warning_each, warn
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inference.steps import measure_steps, places_by_area
from ggspatial.inspection.atlas import atlas_of, layer_column
from ggspatial.inspection.inferring import sides
from ggspatial.inspection.inferring.ground import Ground
from ggspatial.inspection.inferring.observations import Observations, observe
from ggspatial.inspection.inferring.study import Study, study_of
from ggspatial.inspection.inputs import column_of
from ggspatial.inspection.results import effect_columns
from ggspatial.layers.space import as_geoseries
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.frames import as_frame

FALSE_DISCOVERY_RATE = 0.05


def _names_of_areas(seen: Observations, areas: np.ndarray, fitted: Fitted) -> list[int]:
    """The features that only say which area a row is in, and would absorb its step."""
    names = []
    for column, feature in enumerate(fitted.schema.features):
        codes = seen.codes.column(column)[areas >= 0]
        table = pd.DataFrame({"code": codes, "area": areas[areas >= 0]})
        n_pairs = len(table.drop_duplicates())
        is_constant_in_areas = n_pairs == table["area"].nunique()
        commonest = table.value_counts().groupby("code").max().sum()
        is_nested = feature.kind == "category" and commonest > 0.98 * len(table)
        if is_constant_in_areas or is_nested:
            names.append(column)
    return names


def _study(model: GGModel, seen: Observations, areas: np.ndarray, output: Any) -> Study:
    fitted = fitted_of(model)
    schema = fitted.schema
    is_mapped = schema.place in schema.geographies
    column = schema.place if is_mapped else layer_column(schema, None)
    assert column is not None
    left_out = _names_of_areas(seen, areas, fitted)
    ground = Ground.of(schema, column, seen, areas)
    return study_of(model, seen, ground, output, left_out=left_out)


def _table(
    fitted: Fitted, study: Study, pairs: sides.Pairs, labels: pd.Index, coverage: float
) -> gpd.GeoDataFrame:
    areas = study.ground.areas
    places = places_by_area(areas)
    both = [(places[a], places[b]) for a, b in pairs.areas]
    steps = measure_steps(study.fit, both)
    n_rows = np.bincount(study.ground.place)
    around = areas[study.fit.problem.nearest]

    def n_near(own: np.ndarray, other: int) -> int:
        return n_rows[own[(around[own] == other).any(axis=1)]].sum()

    a, b = pairs.areas.T
    columns = {"a": labels[a].tolist(), "b": labels[b].tolist()}
    columns |= effect_columns(fitted, "jump", steps, coverage)
    columns["p_value"] = steps.p_values
    is_unseen = [not (len(of_a) and len(of_b)) for of_a, of_b in both]
    for name in list(columns)[2:]:
        blank = {"lower": -np.inf, "upper": np.inf}.get(name, np.nan)
        columns[name] = np.where(is_unseen, blank, columns[name])
    columns["n_a"] = [n_near(own, k) for (own, _), k in zip(both, b, strict=True)]
    columns["n_b"] = [n_near(own, k) for (_, own), k in zip(both, a, strict=True)]
    return gpd.GeoDataFrame(columns, geometry=pairs.lines.array)


def _across_shapes(
    model: GGModel,
    X: pd.DataFrame,
    seen: Observations,
    shapes: gpd.GeoSeries,
    output: Any,
    coverage: float,
) -> gpd.GeoDataFrame:
    fitted = fitted_of(model)
    if not (shapely.get_dimensions(shapes.to_numpy()) == 1).all():
        polygons = sides.named_polygons(shapes, X)
        study = _study(model, seen, sides.polygon_of_rows(X, polygons), output)
        pairs = sides.polygon_pairs(polygons)
        return _table(fitted, study, pairs, polygons.index, coverage)
    lines = sides.single_lines(shapes)
    tables = []
    for number in range(len(lines)):
        line = lines.iloc[[number]]
        study = _study(model, seen, sides.side_of_rows(X, line), output)
        pairs = sides.Pairs(np.array([[0, 1]]), line)
        table = _table(fitted, study, pairs, pd.Index(["left", "right"]), coverage)
        tables.append(table.set_axis(line.index))
    return pd.concat(tables)


@one_warning_each()
@one_blas_thread()
def jumps(
    model: GGModel,
    X: Any,
    y: Any,
    across: Any,
    *,
    coverage: float = 0.9,
    output: Any = None,
) -> gpd.GeoDataFrame:
    """The step in the outcome at each given border, between like rows.

    This is a spatial regression discontinuity: the features and smooth change over
    place are taken out, so a jump is not the difference of two areas' means.

    Parameters
    ----------
    model : fitted estimator
    X : table with the training columns
    y : array of shape (n_rows,)
    across : polygons, lines, a column's label, or a label for each row
        A lone polygon is compared with what is ``"outside"``. A line has a ``"left"``
        and a ``"right"`` as one walks along it; rows past its ends are on neither.
        A bare geometry is in the training CRS. A feature that only names the areas is
        not held equal.
    coverage : float, default 0.9
    output : class label, optional
        Needed when there are more than two classes. It stands against all the others.

    Returns
    -------
    GeoDataFrame
        For each pair of neighbouring areas ``a`` and ``b``: ``jump`` (b less a, on the
        model's scale), ``percent`` (the same, for a log scale), its bounds ``lower``
        and ``upper``, ``p_value``, ``significant`` (at a false discovery rate of 5%
        over the table), ``n_a`` and ``n_b`` (the rows with the other side among their
        50 nearest places), and the shared line, which has ``b`` on its right. With no
        rows on one side, the jump is blank.

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> sales = datasets.make_sales(500, random_state=0)
    >>> is_east = sales.X.geometry.x > sales.X.geometry.x.median()
    >>> price = sales.frame.price * (1 + is_east)
    >>> model = GGBoostRegressor(target_transform="log", n_members=1)
    >>> model = model.fit(sales.X, price)
    >>> side = is_east.map({False: "west", True: "east"})
    >>> jumps(model, sales.X, price, side)[["a", "b", "significant"]]
          a     b  significant
    0  east  west         True
    """
    check_coverage(coverage)
    fitted = fitted_of(model)
    table, seen = observe(model, X, y)
    if isinstance(across, shapely.Geometry | gpd.GeoSeries | gpd.GeoDataFrame):
        geographies = fitted.schema.geographies.values()
        crs = next((geography.space.crs for geography in geographies), None)
        shapes = as_geoseries(across, crs, "across")
        found = _across_shapes(model, table, seen, shapes, output, coverage)
        found = found if crs is None else found.to_crs(crs)
    else:
        areas, labels = pd.factorize(column_of(as_frame(X), across, "across"), True)
        study = _study(model, seen, areas, output)
        atlas = atlas_of(fitted, fitted.schema.names[study.ground.column])
        pairs = sides.label_pairs(atlas, study.ground)
        found = _table(fitted, study, pairs, labels, coverage)
    if not len(found):
        raise ValueError(
            "no two areas of across share a border; give polygons that touch, a line, "
            "or labels that differ between neighbouring rows"
        )
    position = found.columns.get_loc("p_value") + 1
    found.insert(position, "significant", _are_significant(found))
    return found


def _are_significant(table: pd.DataFrame) -> np.ndarray:
    """Among the borders with rows on both sides. A warning counts the others."""
    is_tested = table["p_value"].notna().to_numpy()
    if not is_tested.any():
        raise ValueError(
            "no border of across has rows on both its sides; check its CRS (a bare "
            "geometry is in that of the training rows)"
        )
    if not is_tested.all():
        first = table[~is_tested].iloc[0]
        warn(
            "no rows",
            f"{np.sum(~is_tested):,} of {len(table):,} borders have no rows on one "
            f"side, and so no jump (first: between {first['a']} and {first['b']})",
        )
    p_values = false_discovery_control(table["p_value"][is_tested])
    is_significant = np.zeros(len(table), bool)
    is_significant[is_tested] = p_values <= FALSE_DISCOVERY_RATE
    return is_significant
