"""An assessor's year on Seattle and King County: screening, equity, roll and report."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ggspatial import datasets, inspection
from ggspatial._warnings import without_warnings
from ggspatial.benchmark.studies.measuring import THREADS, Rows, measured, timed
from ggspatial.benchmark.tasks import random_folds
from ggspatial.estimators.boosted import GGBoostRegressor
from ggspatial.inspection.valuation.rolls import value_every_row
from ggspatial.validation import ratio_study

N_SALES = 8000
N_REPORTED = 30_000
AS_OF = "2016-01-01"


class _Sales(NamedTuple):
    """Rows, and their prices."""

    X: pd.DataFrame
    price: pd.Series

    def at(self, rows: Any) -> "_Sales":
        return _Sales(self.X.iloc[rows], self.price.iloc[rows])


def _seattle() -> tuple[_Sales, _Sales, _Sales]:
    """Past sales to learn from, those to come, and past sales of other parcels."""
    data = datasets.load_seattle()
    sales = _Sales(data.X.assign(parcel=data.frame.pinx), np.exp(data.y))
    is_past = sales.X.sale_date < AS_OF
    past = np.flatnonzero(is_past)
    known = sales.at(np.sort(np.random.default_rng(0).permutation(past)[:N_SALES]))
    is_unused = is_past & ~sales.X.parcel.isin(known.X.parcel)
    later = sales.at(np.flatnonzero(~is_past))
    return known, later, sales.at(np.flatnonzero(is_unused))


def _fit(X: pd.DataFrame, price: pd.Series, **settings: Any) -> GGBoostRegressor:
    groups = "parcel" if "parcel" in X else None
    model = GGBoostRegressor(
        target_transform="log", groups=groups, n_jobs=THREADS, random_state=0
    )
    with without_warnings():
        return model.set_params(**settings).fit(X, price)


def _mse(estimate: Any, price: pd.Series) -> float:
    return float(np.mean(np.log(estimate / price) ** 2))


def with_faults(price: pd.Series, rng: np.random.Generator) -> pd.Series:
    """A fiftieth of the prices spoilt: digits, $1 deeds and family sales, 6 : 3 : 7."""
    spoilt = rng.permutation(len(price))[: len(price) // 50]
    cuts = len(spoilt) * np.array([3, 6, 9]) // 16
    high, low, nominal, family = np.split(spoilt, cuts)
    values = price.to_numpy(float, copy=True)
    values[high] *= 10
    values[low] /= 10
    values[nominal] = 1
    values[family] *= rng.uniform(0.4, 0.7, len(family))
    return pd.Series(values, price.index, name=price.name)


def screening() -> Rows:
    """Planted faults that are found, and the next year's error after a refit."""
    (X, price), later, _ = _seattle()
    spoilt = with_faults(price, np.random.default_rng(0))
    is_planted = spoilt != price
    raw_model = _fit(X, spoilt)
    is_suspect = inspection.screen(raw_model, X, spoilt).suspect
    is_cheap = price < price.quantile(0.1)
    models = {
        "clean": _fit(X, price),
        "with faults": raw_model,
        "screened": _fit(X[~is_suspect], spoilt[~is_suspect]),
    }
    for name, model in models.items():
        row = {
            "sales": name,
            "MSE in 2016": _mse(model.predict(later.X), later.price),
            "coverage": later.price.between(*model.predict_interval(later.X).T).mean(),
        }
        if name == "screened":
            is_mistaken = is_suspect & ~is_planted
            row["faults found"] = is_suspect[is_planted].mean()
            row["others marked"] = is_suspect[~is_planted].mean()
            row["of those, in the cheapest tenth"] = is_cheap[is_mistaken].mean()
        yield row


def equity() -> Rows:
    """The IAAO's statistics on new sales, with and without ``vertical_equity``."""
    homes = datasets.load("king_county")
    sales = _Sales(homes.X, np.exp(homes.y))
    train, test = random_folds(homes, 0)[0]
    cases = {
        "king_county, a fifth": (sales.at(train), sales.at(test)),
        "seattle, 2016": _seattle()[:2],
    }
    for name, (known, new) in cases.items():
        for is_on in (False, True):
            estimates = _fit(*known, vertical_equity=is_on).predict(new.X)
            study = ratio_study(new.price, estimates, iaao=True).iloc[0]
            yield {
                "sales": name,
                "vertical_equity": "on" if is_on else "off",
                "MSE": _mse(estimates, new.price),
                **study[["median_ratio", "cod", "prd", "prb", "mki"]],
            }


def rolls() -> Rows:
    """Sold beside unsold parcels, and what another seed does, at the start of 2016."""
    known, later, unused = _seattle()
    model, other = (_fit(*known, random_state=seed) for seed in (0, 1))
    index = inspection.price_index(model, n_ahead=0)
    level = index["index"] * (1 + index.season / 100)

    def cod(X: pd.DataFrame, price: pd.Series, values: Any = None) -> float:
        if values is None:
            values = value_every_row(model, X, AS_OF).value
        carried = price / level.reindex(X.sale_date, method="ffill").to_numpy()
        return ratio_study(carried, values).cod["all"]

    first, second = (value_every_row(each, later.X, AS_OF) for each in (model, other))
    gaps = np.log(first.value / second.value)
    is_moved = np.abs(gaps) > 0.02
    chasing = model.predict(known.X.assign(sale_date=AS_OF))
    measures = {
        "COD of unsold parcels": cod(*unused),
        "COD of sold parcels": cod(*known),
        "COD of sold parcels by predict, which chases": cod(*known, chasing),
        "another seed: standard deviation (%)": 100 * gaps.std(),
        "another seed: parcels moved by over 2% (%)": 100 * is_moved.mean(),
    }
    for measure, value in measures.items():
        yield measured(measure, round(value, 2))


def report() -> Rows:
    """The time of the report on Seattle's sales, against that of their fit."""
    from ggspatial import load
    from ggspatial.report import write_report

    data = datasets.load_seattle()
    rows = np.sort(np.random.default_rng(0).permutation(len(data.X))[:N_REPORTED])
    X = data.X.assign(parcel=data.frame.pinx).iloc[rows]
    price = data.frame.sale_price.iloc[rows]
    model = GGBoostRegressor(target_transform="log", groups="parcel", random_state=0)
    table = []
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
            table.append(row)
    yield from table  # outside the block, which would mute the caller too
