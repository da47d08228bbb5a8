"""Valuing next year's sales, on Seattle."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from ggspatial import datasets, inspection
from ggspatial._warnings import without_warnings
from ggspatial.benchmark import features
from ggspatial.benchmark.models import MODELS
from ggspatial.benchmark.ours import booster, default
from ggspatial.benchmark.studies.measuring import (
    THREADS,
    Rows,
    cross_validate,
    measured,
)
from ggspatial.benchmark.tasks import random_folds
from ggspatial.datasets import Dataset

SLOPE_MONTHS = 24
RESALE_FOLDS = 10
MIN_HOLDING_DAYS = 365  # a quicker resale is mostly a renovation


def _months(data: Dataset) -> np.ndarray:
    """Each sale's month, counted from January of the first year."""
    dates = data.frame.sale_date
    return (12 * (dates.dt.year - dates.dt.year.min()) + dates.dt.month - 1).to_numpy()


def _deflator(data: Dataset, train: np.ndarray) -> np.ndarray:
    """Each row's monthly hedonic index, carried on at its last two years' slope."""
    months = _months(data)
    n_months = months[train].max() + 1
    undated = replace(data, X=data.X.drop(columns="sale_date"))
    qualities = features.hand_made(undated, train)[train]
    qualities = qualities[:, np.ptp(qualities, axis=0) > 0]
    standard = (qualities - qualities.mean(0)) / qualities.std(0)
    design = np.hstack([np.eye(n_months)[months[train]], standard])
    index = np.linalg.lstsq(design, data.y.to_numpy()[train], rcond=1e-8)[0][:n_months]
    recent = np.arange(n_months)[-SLOPE_MONTHS:]
    slope = np.polyfit(recent, index[recent], 1)[0]
    return np.where(
        months < n_months,
        index[np.minimum(months, n_months - 1)],
        index[-3:].mean() + slope * (months - n_months + 2),
    )


def forward() -> Rows:
    """MSE of log price / median ratio, for each year from the sales before it."""
    data = datasets.load_seattle()
    years = data.frame.sale_date.dt.year.to_numpy()
    for year in range(2011, 2017):
        train = np.flatnonzero(years < year)
        test = np.flatnonzero(years == year)
        deflator = _deflator(data, train)
        deflated = replace(data, y=data.y - deflator)
        fold = train, test, THREADS
        with without_warnings():
            predictions = {
                "ggspatial": default(data, *fold),
                "with time=None": default(data, *fold, time=None),
            }
        peer = MODELS["lightgbm+"].predict
        predictions["LightGBM+"] = peer(data, *fold)
        predictions["LightGBM+, deflated"] = peer(deflated, *fold) + deflator[test]
        row = {"year": str(year)}
        for name, predicted in predictions.items():
            error = predicted - data.y.to_numpy()[test]
            row[name] = f"{np.mean(error**2):.4f} / {np.exp(np.median(error)):.3f}"
        yield row


def _resales(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The positions of each pair's first sale, and of its second."""
    sales = pd.DataFrame({"row": range(len(data.y)), "date": data.frame.sale_date})
    sales = sales.sort_values("date", kind="stable")
    before = sales.groupby(data.frame.pinx).shift()
    is_pair = (sales.date - before.date).dt.days >= MIN_HOLDING_DAYS
    return before.row[is_pair].to_numpy(int), sales.row[is_pair].to_numpy()


def _repeat_sales_index(data: Dataset, periods: np.ndarray) -> np.ndarray:
    """The log index of repeat sales, by Bailey, Muth and Nourse (1963)."""
    first, second = _resales(data)
    indicators = sparse.eye_array(periods.max() + 1, format="csr")
    design = indicators[periods[second]] - indicators[periods[first]]
    y = data.y.to_numpy()
    return np.linalg.lstsq(design.toarray(), y[second] - y[first], rcond=None)[0]


def _with_season(table: pd.DataFrame) -> pd.Series:
    """The log index of a model of log prices."""
    return table["index"] + table.season


def _resale_errors(data: Dataset) -> tuple[float, float]:
    """The median error of a first price moved by the city's index, and by its zone's.

    Each index is made without the second sale.
    """
    first, second = _resales(data)
    y = data.y.to_numpy()
    months = _months(data)
    zones = pd.factorize(data.frame["area"], sort=True)[0]
    folds = np.random.default_rng(0).permutation(len(second)) % RESALE_FOLDS
    errors = np.tile(y[first] - y[second], (2, 1))
    for fold in range(RESALE_FOLDS):
        sold, resold = first[folds == fold], second[folds == fold]
        train = np.delete(np.arange(len(y)), resold)
        X = data.X.iloc[train]
        # An index is fitted before the trees, so one tree will do.
        model = booster(
            data, n_members=1, n_estimators=1, kriging=False, n_jobs=THREADS
        )
        model.fit(X, y[train])
        city = _with_season(inspection.price_index(model, n_ahead=0)).to_numpy()
        table = inspection.price_index(model, X, zones[train], y=y[train], n_ahead=0)
        by_zone = _with_season(table).unstack().reindex(range(zones.max() + 1))
        levels = by_zone.to_numpy()[zones[sold]]
        pairs = np.arange(len(sold))
        errors[:, folds == fold] += [
            city[months[resold]] - city[months[sold]],
            levels[pairs, months[resold]] - levels[pairs, months[sold]],
        ]
    of_city, of_zones = np.median(np.abs(errors), axis=1)
    return of_city, of_zones


def index() -> Rows:
    """The index against repeat sales, also by zone, and the trend's cost."""
    data = datasets.load_seattle()
    model = booster(data, target_transform="log", n_jobs=THREADS)
    model.fit(data.X, np.exp(data.y))
    table = inspection.price_index(model, n_ahead=0)
    monthly = np.log(table["index"] * (1 + table.season / 100)).to_numpy()
    for name, length in (("quarter", 3), ("year", 12)):
        of_resales = _repeat_sales_index(data, _months(data) // length)
        gaps = monthly.reshape(-1, length).mean(axis=1) - of_resales
        gaps = 100 * np.abs(gaps - gaps.mean())
        value = f"{gaps.mean():.1f} / {gaps.max():.1f}"
        yield measured(f"gap to repeat sales by {name}: mean / largest (%)", value)
    of_city, of_zones = _resale_errors(data)
    value = f"{of_city:.4f} / {of_zones:.4f} ({of_zones / of_city:.3f})"
    yield measured("resales: median error by the city's index / by zone (ratio)", value)

    homes = datasets.load("king_county")
    dated = replace(homes, X=homes.X.assign(date=homes.frame.date))
    for name, task in (("king_county", dated), ("seattle", data)):
        folds = random_folds(task, 0)[:2]
        scores = [
            cross_validate(booster(task, time=time, n_jobs=THREADS), task, folds)
            for time in ("auto", None)
        ]
        measure = f"{name}, two random folds: MSE with / without the trend"
        yield measured(measure, "{:.5f} / {:.5f}".format(*scores))
