"""The training sales of each region, and how far each region left the market."""

from numbers import Real
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.estimators.settings import checked
from ggspatial.fitting.hedonic import residuals_of
from ggspatial.inspection.inputs import warn_of_rows
from ggspatial.inspection.time import clock_of
from ggspatial.layers.columns import as_column, select
from ggspatial.layers.membership import in_polygons
from ggspatial.model.fitted import Fitted
from ggspatial.model.schema.frames import as_frame
from ggspatial.model.schema.rows import Rows
from ggspatial.trend.areas import Departures, Sales, fit_crossed
from ggspatial.trend.trend import Residuals, Trend
from ggspatial.validation.groups import group_labels, number_groups

LEAST_MISSED = 5  # later sales, that a table of its size would be expected to have
LEAST_GIVEN = 0.9  # of the training sales must come with y
MOST_AMBIGUOUS = 0.02  # the share of the sales that may be taken for their twins


class Membership(NamedTuple):
    """Pairs of a row and a region that holds it."""

    rows: np.ndarray
    regions: np.ndarray
    labels: pd.Index  # of the regions
    classes: list[np.ndarray]  # for each column of labels, each region's as a number


def _of_polygons(X: pd.DataFrame, polygons: Any) -> Membership:
    """Polygons with one label are one region."""
    regions, rows = in_polygons(X, polygons, "are in no region's index")
    is_named = isinstance(polygons, gpd.GeoDataFrame) and "region" in polygons
    names = polygons["region"] if is_named else polygons.index
    codes, labels = pd.factorize(names, sort=True, use_na_sentinel=False)
    regions, rows = np.unique([codes[regions], rows], axis=1)
    return Membership(
        rows, regions, pd.Index(labels, name="region"), [np.arange(len(labels))]
    )


def _of_labels(X: pd.DataFrame, given: Any) -> Membership:
    """A region for each combination of labels that occurs."""
    if isinstance(given, list) and any(isinstance(part, Real) for part in given):
        given = as_column(given, "regions", X)
    groups = number_groups(group_labels(given, X, X))
    if len(groups.labels) == 1:
        labels = pd.Index(groups.labels[0], name="region")
    else:
        names = [
            part if isinstance(part, str) else getattr(part, "name", None)
            for part in given
        ]
        names = [name or f"region_{k + 1}" for k, name in enumerate(names)]
        labels = pd.MultiIndex.from_arrays(groups.labels, names=names)
    return Membership(np.arange(len(X)), groups.of_rows, labels, list(groups.codes))


def membership(X: pd.DataFrame, regions: Any) -> Membership:
    """From polygons, labels, or the names of columns."""
    is_polygons = isinstance(regions, gpd.GeoDataFrame | gpd.GeoSeries)
    return (_of_polygons if is_polygons else _of_labels)(X, regions)


def _from_prices(
    model: GGModel, trend: Trend, y: pd.Series, rows: Rows, found: np.ndarray
) -> Residuals:
    """Each training row's residual. The market is the mean of them all."""
    fitted = fitted_of(model)
    clock = clock_of(fitted)
    n_training = len(fitted.faults)
    given = np.flatnonzero(found >= 0)
    if len(given) < LEAST_GIVEN * n_training:
        raise ValueError(
            f"an index from y needs the whole market, and X has only {len(given):,} of "
            f"the {n_training:,} training sales; give them all"
        )
    given = given[np.argsort(found[given])]
    is_dated = (rows.times >= clock.first) & (rows.times <= clock.last)
    given = given[is_dated[given] & (fitted.faults[found[given]] == 0)]
    settings = checked(model._own_parameters())
    target = model._target(settings, y.iloc[given], None, len(given))
    residuals = residuals_of(
        fitted.schema, clock, trend, rows.take(given), target, model._thread_pool()
    )
    return residuals.among(found[given], n_training)


def early_end(fitted: Fitted, sales: pd.DataFrame) -> float | None:
    """The last date of some training sales, if they stop before the model's do.

    A sample of the sales may miss the last few by chance.
    """
    clock = clock_of(fitted)
    times = fitted.schema.features[clock.column].times(sales[fitted.schema.time])
    # A blank or mistyped date says nothing of where the table ends.
    latest = times[times <= clock.last].max(initial=clock.first)
    n_later = clock.counts[clock.edges[:-1] > latest].sum()
    n_missed = n_later * len(times) / len(fitted.faults)
    return latest if n_missed >= LEAST_MISSED else None


def _training_rows(fitted: Fitted, X: pd.DataFrame, rows: Rows) -> np.ndarray:
    """The training row that each row is, or -1 with a warning."""
    found = fitted.training_rows(X, rows)
    n_others = np.sum(found < 0)
    if 2 * n_others >= len(X):
        raise ValueError(
            "an index by region is made from the sales that the model was fitted on, "
            f"and {n_others:,} of the {len(X):,} rows of X are not among them; give "
            "the training table with its dates, or refit with the new sales"
        )
    problem = "rows are not sales that the model learned from, and are in no index"
    remedy = "; refit to count new sales"
    warn_of_rows("not training rows", X.index, found < 0, problem, remedy)
    if (end := early_end(fitted, X[found >= 0])) is not None:
        clock = clock_of(fitted)
        raise ValueError(
            f"X ends on {clock.describe(end)}, but the model's sales run to "
            f"{clock.describe(clock.last)}, so no sale would bear out its regions' "
            "later values; give the table that this model was fitted on"
        )
    return found


def _refuse_twins(fitted: Fitted, found: np.ndarray, members: Membership) -> None:
    """Sales that are alike in every column are known apart only by their order."""
    identities = fitted.held_out.identities
    if identities is None:
        return
    twins, _ = pd.factorize(identities.of_rows)
    if np.array_equal(found[found >= 0], np.arange(len(twins))):
        return
    pairs = pd.DataFrame({"twins": twins[found[members.rows]], "in": members.regions})
    together = pairs.groupby(["twins", "in"]).transform("size")
    n_ambiguous = np.count_nonzero(together < np.bincount(twins)[pairs.twins])
    if n_ambiguous > MOST_AMBIGUOUS * len(pairs):
        raise ValueError(
            f"{n_ambiguous:,} sales are like another in every column of the model, but "
            "not in their region, so only their order tells them apart; give the whole "
            "training table in its own order, or the prices as y="
        )


class Regional(NamedTuple):
    """What the training sales say of some regions."""

    parts: list[Departures]  # they sum to each region's departure from the market
    members: Membership  # of the rows that count
    rows: Rows  # of X


def regional(model: GGModel, trend: Trend, X: Any, regions: Any, y: Any) -> Regional:
    """Fit a walk for each region. No order of the rows changes a bit of it."""
    fitted = fitted_of(model)
    if len(trend.knots) == 1:
        raise ValueError(
            "an index by region needs a response that varies, at two times or more"
        )
    if y is None and trend.residuals is None:
        raise ValueError(
            "an index by region needs the training sales' prices, as y=: a model keeps "
            "nothing of them unless kriging holds them all, and so not with "
            "kriging=False or from a file of format version 3 or earlier"
        )
    X = as_frame(X)
    table, rows = model._encode(X)
    found = _training_rows(fitted, table, rows)
    members = membership(X, regions)
    residuals = trend.residuals
    if y is not None or residuals is None:
        prices = select(X, y) if isinstance(y, str) else as_column(y, "y", X)
        residuals = _from_prices(model, trend, prices, rows, found)

    weights = np.append(residuals.weights / residuals.weights.sum(dtype=float), 0)
    pairs = np.lexsort([members.regions, found[members.rows]])
    pairs = pairs[weights[found[members.rows[pairs]]] > 0]
    if not len(pairs):
        raise ValueError("no region holds a dated sale that the model learned from")
    members = members._replace(rows=members.rows[pairs], regions=members.regions[pairs])
    if y is None:
        _refuse_twins(fitted, found, members)
    place = fitted.schema.place
    sites = np.arange(rows.n_rows) if place is None else rows.codes.column(place)
    training = found[members.rows]
    sales = Sales(
        times=rows.times[members.rows],
        residuals=residuals.values[training].astype(float),
        weights=weights[training],
        sites=sites[members.rows],
    )
    parts = fit_crossed(sales, members.regions, members.classes, trend.knots)
    return Regional(parts, members, rows)
