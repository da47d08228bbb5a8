"""Intervals of totals, and chances of passing a limit, beside the peers'."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr
from sklearn.model_selection import train_test_split

from ggspatial import datasets, inspection
from ggspatial._warnings import without_warnings
from ggspatial.benchmark import processes
from ggspatial.benchmark.models import MODELS
from ggspatial.benchmark.ours import booster, fit_rows
from ggspatial.benchmark.studies.measuring import (
    THREADS,
    Rows,
    interval_summary,
    peak_memory,
    timed,
)
from ggspatial.benchmark.tasks import TASKS
from ggspatial.datasets import Dataset

N_DRAWS = 200
KRIGING_ROWS = 6000  # the process learns from a sample of this size, for time
LEAST_ROWS = 20  # of a group whose total is scored
BIN_ROWS = 200  # of a tenth of the probabilities whose calibration is scored


class _Case(NamedTuple):
    name: str
    data: Dataset
    train: np.ndarray
    test: np.ndarray
    groupings: dict[str, np.ndarray]  # labels of the test rows, each within the next
    is_logged: bool  # the data's y is the logarithm of what is added up


def _cases() -> Iterator[_Case]:
    walker = TASKS["walker"].load()
    ((train, test),) = TASKS["walker"].folds(walker, 0)
    cell = walker.X.iloc[test].get_coordinates().to_numpy() - 1
    blocks = {f"blocks of {side}": cell // side @ [1000, 1] for side in (10, 20, 40)}
    yield _Case("walker", walker, train, test, blocks, False)
    homes = datasets.load("king_county")
    rows = np.arange(len(homes.y))
    train, test = train_test_split(rows, test_size=0.5, random_state=0)
    zip_codes = {"ZIP codes": homes.frame.zipcode.to_numpy()[test]}
    yield _Case("king_county", homes, train, test, zip_codes, True)
    seattle = datasets.load_seattle()
    years = seattle.frame.sale_date.dt.year.to_numpy()
    for year in range(2013, 2017):
        test = np.flatnonzero(years == year)
        areas = {f"areas in {year}": seattle.frame["area"].to_numpy()[test]}
        yield _Case("seattle", seattle, np.flatnonzero(years < year), test, areas, True)


def _independent_draws(case: _Case, rng: np.random.Generator) -> np.ndarray:
    """LightGBM+, and errors drawn for each row by itself from a held-out fifth's."""
    inner, held = train_test_split(case.train, test_size=0.2, random_state=0)
    rows = np.append(held, case.test)
    predicted = MODELS["lightgbm+"].predict(case.data, inner, rows, THREADS)
    errors = case.data.y.to_numpy()[held] - predicted[: len(held)]
    return predicted[len(held) :, None] + rng.choice(errors, (len(case.test), N_DRAWS))


def totals() -> Rows:
    """Coverage / mean width / interval score of 90% intervals of groups' means.

    For prices, widths and scores are in percent of the true total.
    """
    rng = np.random.default_rng(0)
    for case in _cases():
        data = case.data
        in_units: Any = np.exp if case.is_logged else np.asarray
        y = pd.Series(in_units(data.y))
        model = booster(
            data, target_transform="log" if case.is_logged else None, n_jobs=THREADS
        )
        sample = np.sort(rng.permutation(case.train)[:KRIGING_ROWS])
        with without_warnings():
            model.fit(data.X.iloc[case.train], y.iloc[case.train])
        process = processes.Process(data, sample, THREADS)
        *_, coarsest = case.groupings.values()
        simulated = process.simulate(case.test, coarsest, N_DRAWS, rng)
        draws = {
            "conditional simulation": simulated,
            "LightGBM+": _independent_draws(case, rng),
        }
        for name, labels in case.groupings.items():
            ours = inspection.totals(
                model, data.X.iloc[case.test], labels, statistic="mean"
            )
            bounds = {"ggspatial": ours[["lower", "upper"]].to_numpy()}
            for peer, values in draws.items():
                means = pd.DataFrame(in_units(values)).groupby(labels).mean()
                bounds[peer] = np.quantile(means, [0.05, 0.95], axis=1).T
            is_scored = ours.n_rows.to_numpy() >= LEAST_ROWS
            truth = y.iloc[case.test].groupby(labels).mean().to_numpy()[is_scored]
            unit = truth / 100 if case.is_logged else np.ones(len(truth))
            yield {"totals": f"{case.name}, {name}", "groups": len(truth)} | {
                peer: interval_summary(truth / unit, ends[is_scored] / unit[:, None])
                for peer, ends in bounds.items()
            }


def _reliability(chances: np.ndarray, is_above: np.ndarray) -> str:
    """The Brier score, and the largest gap from the observed share in a tenth."""
    gaps = pd.Series(chances - is_above).groupby(np.minimum(chances * 10 // 1, 9))
    largest = gaps.mean()[gaps.size() >= BIN_ROWS].abs().max()
    return f"{np.mean((chances - is_above) ** 2):.4f} / {largest:.3f}"


def exceedance() -> Rows:
    """Brier score / the largest error of a tenth of the probabilities."""
    cases = [
        ("walker", "500 ppm", 500.0, processes.kriging_moments),
        ("pm10_gaps", "50", np.log(50), processes.daily_moments),
        ("pm10_new_stations", "50", np.log(50), processes.daily_moments),
    ]
    for name, words, threshold, moments in cases:
        data = TASKS[name].load()
        found = []
        for train, test in TASKS[name].folds(data, 0):
            model = fit_rows(booster(data, n_jobs=THREADS), data, train)
            mean, variance = moments(data, train, test, THREADS)
            ours = model.predict_exceedance(data.X.iloc[test], threshold)
            theirs = ndtr((mean - threshold) / np.sqrt(variance))
            found.append([ours, theirs, data.y.iloc[test] > threshold])
        ours, theirs, is_above = np.hstack(found)
        yield {
            "task": f"{name}, above {words}",
            "ggspatial": _reliability(ours, is_above),
            "kriging": _reliability(theirs, is_above),
        }


def million_totals(n_rows: int = 1_000_000) -> Rows:
    """King County's model on its own homes, each repeated, by ZIP code."""
    homes = datasets.load("king_county")
    model = booster(homes, target_transform="log", n_jobs=THREADS)
    model.fit(homes.X, np.exp(homes.y))
    rows = np.arange(n_rows) % len(homes.y)
    X = homes.X.iloc[rows].reset_index(drop=True)
    zip_codes = homes.frame.zipcode.to_numpy()[rows]
    jobs = {
        "predict_interval": lambda: model.predict_interval(X),
        "totals": lambda: inspection.totals(model, X, zip_codes),
    }
    for name, job in jobs.items():
        with peak_memory() as peak:
            seconds, _ = timed(job)
        yield {
            "job": name,
            "seconds": round(seconds, 1),
            "added memory (MB)": round(peak[0]),
        }
