"""An assessor's year on Seattle and King County: screening, equity, roll and report."""

import tempfile
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ggspatial import datasets, inspection
from ggspatial._warnings import without_warnings
from ggspatial.benchmark.studies.measuring import THREADS, Rows, timed
from ggspatial.benchmark.tasks import random_folds
from ggspatial.estimators.boosted import GGBoostRegressor
from ggspatial.inspection.valuation.rolls import value_every_row
from ggspatial.validation import ratio_study

N_SALES = 8000
N_REPORTED = 30_000
AS_OF = "2016-01-01"


class _Year(NamedTuple):
    """Past sales, and those to come."""

    X: pd.DataFrame
    price: pd.Series
    X_next: pd.DataFrame
    price_next: pd.Series
    X_unused: pd.DataFrame  # past sales that the model does not learn from
    price_unused: pd.Series


def _seattle() -> _Year:
    data = datasets.load_seattle()
    X = data.X.assign(parcel=data.frame.pinx)
    price = np.exp(data.y)
    past = X.index[X.sale_date < AS_OF]
    known = np.sort(np.random.default_rng(0).permutation(past)[:N_SALES])
    unused = past[~X.parcel[past].isin(X.parcel[known])]
    later = X.index.difference(past)
    return _Year(
        X.loc[known],
        price[known],
        X.loc[later],
        price[later],
        X.loc[unused],
        price[unused],
    )


def _fit(X: pd.DataFrame, price: pd.Series, **settings: Any) -> GGBoostRegressor:
    groups = "parcel" if "parcel" in X else None
    model = GGBoostRegressor(
        target_transform="log", groups=groups, n_jobs=THREADS, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return model.set_params(**settings).fit(X, price)


def _mse(estimate: Any, price: pd.Series) -> float:
    return float(np.mean(np.log(estimate / price) ** 2))


def with_faults(price: pd.Series, rng: np.random.Generator) -> pd.Series:
    """A fiftieth of the prices spoilt: digits, $1 deeds and family sales, 6 : 3 : 7."""
    spoilt = rng.permutation(len(price))[: len(price) // 50]
    high, low, nominal, family = np.split(
        spoilt, len(spoilt) * np.array([3, 6, 9]) // 16
    )
    values = price.to_numpy(float, copy=True)
    values[high] *= 10
    values[low] /= 10
    values[nominal] = 1
    values[family] *= rng.uniform(0.4, 0.7, len(family))
    return pd.Series(values, price.index, name=price.name)


def screening() -> Rows:
    """Planted faults that are found, and the next year's error after a refit."""
    year = _seattle()
    spoilt = with_faults(year.price, np.random.default_rng(0))
    is_planted = spoilt != year.price
    raw_model = _fit(year.X, spoilt)
    is_suspect = inspection.screen(raw_model, year.X, spoilt).suspect
    is_cheap = year.price < year.price.quantile(0.1)
    models = {
        "clean": _fit(year.X, year.price),
        "with faults": raw_model,
        "screened": _fit(year.X[~is_suspect], spoilt[~is_suspect]),
    }
    for name, model in models.items():
        bounds = model.predict_interval(year.X_next)
        row = {
            "sales": name,
            "MSE in 2016": _mse(model.predict(year.X_next), year.price_next),
            "coverage": year.price_next.between(*bounds.T).mean(),
        }
        yield (
            row
            | {
                "faults found": is_suspect[is_planted].mean(),
                "others marked": is_suspect[~is_planted].mean(),
                "of those, in the cheapest tenth": is_cheap[
                    is_suspect & ~is_planted
                ].mean(),
            }
            if name == "screened"
            else row
        )


def equity() -> Rows:
    """The IAAO's statistics on new sales, with and without ``vertical_equity``."""
    homes = datasets.load("king_county")
    price = np.exp(homes.y)
    train, test = random_folds(homes, 0)[0]
    cases = {
        "king_county, a fifth": (
            homes.X.iloc[train],
            price.iloc[train],
            homes.X.iloc[test],
            price.iloc[test],
        ),
        "seattle, 2016": _seattle()[:4],
    }
    for name, (X, y, X_new, y_new) in cases.items():
        for is_on in (False, True):
            estimates = _fit(X, y, vertical_equity=is_on).predict(X_new)
            study = ratio_study(y_new, estimates, iaao=True).iloc[0]
            statistics = dict(study[["median_ratio", "cod", "prd", "prb", "mki"]])
            yield {
                "sales": name,
                "vertical_equity": "on" if is_on else "off",
                "MSE": _mse(estimates, y_new),
            } | statistics


def rolls() -> Rows:
    """Sold beside unsold parcels, and what another seed does, at the start of 2016."""
    year = _seattle()
    model, other = (_fit(year.X, year.price, random_state=seed) for seed in (0, 1))
    index = inspection.price_index(model, n_ahead=0)
    level = index["index"] * (1 + index.season / 100)

    def cod(X: pd.DataFrame, price: pd.Series, values: Any = None) -> float:
        if values is None:
            values = value_every_row(model, X, AS_OF).value
        carried = price / level.reindex(X.sale_date, method="ffill").to_numpy()
        return ratio_study(carried, values).cod["all"]

    gaps = np.log(
        value_every_row(model, year.X_next, AS_OF).value
        / value_every_row(other, year.X_next, AS_OF).value
    )
    measures = {
        "COD of unsold parcels": cod(year.X_unused, year.price_unused),
        "COD of sold parcels": cod(year.X, year.price),
        "COD of sold parcels by predict, which chases": cod(
            year.X, year.price, model.predict(year.X.assign(sale_date=AS_OF))
        ),
        "another seed: standard deviation (%)": 100 * gaps.std(),
        "another seed: parcels moved by over 2% (%)": 100
        * np.mean(np.abs(gaps) > 0.02),
    }
    for measure, value in measures.items():
        yield {"measure": measure, "value": round(value, 2)}


def report() -> Rows:
    """The time of the report on Seattle's sales, against that of their fit."""
    from ggspatial import load
    from ggspatial.report import write_report

    data = datasets.load_seattle()
    rows = np.sort(np.random.default_rng(0).permutation(len(data.X))[:N_REPORTED])
    X = data.X.assign(parcel=data.frame.pinx).iloc[rows]
    price = data.frame.sale_price.iloc[rows]
    model = GGBoostRegressor(target_transform="log", groups="parcel", random_state=0)
    with tempfile.TemporaryDirectory() as folder, without_warnings():
        saved, page = Path(folder, "model.ggb"), Path(folder, "report.html")
        few = X[::50], price[::50]
        write_report(model.fit(*few), *few, page, as_of=AS_OF)  # loads the kernels
        for n_jobs in (THREADS, 1):
            fit, _ = timed(model.set_params(n_jobs=n_jobs).fit, X, price)
            model.save(saved)
            row = {"threads": n_jobs, "fit (s)": round(fit, 1)}
            for name, as_of in (("report", None), ("with as_of", "2017-01-01")):
                # Each loads the model, so that neither reuses the other's tests.
                fresh = load(saved).set_params(n_jobs=n_jobs)
                seconds, _ = timed(write_report, fresh, X, price, page, as_of=as_of)
                row[f"{name}, over the fit"] = round(seconds / fit, 2)
            yield row
