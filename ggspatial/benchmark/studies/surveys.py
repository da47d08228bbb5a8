"""Daily readings and surveys with wide gaps: intervals, time and memory."""

import numpy as np

from ggspatial.benchmark.ours import booster, fit_rows
from ggspatial.benchmark.studies.measuring import (
    THREADS,
    Rows,
    are_within,
    interval_score,
    peak_memory,
    timed,
    warm_up,
)
from ggspatial.benchmark.tasks import TASKS, log_pm10

# Central intervals at these coverages give the CRPS, which is a mean of pinball losses.
COVERAGES = np.arange(0.05, 1, 0.1).tolist()


def surveys() -> Rows:
    """The errors and intervals of the default model, on the first of a task's folds."""
    warm_up()
    for name in ("pm10_gaps", "pm10_new_stations", "walker", "satellite"):
        data = TASKS[name].load()
        train, test = TASKS[name].folds(data, 0)[0]
        X = data.X.iloc[test]
        y = data.y.to_numpy()[test]
        model = booster(data, n_jobs=THREADS)
        with peak_memory() as peak:
            errors = fit_rows(model, data, train).predict(X) - y
        bounds = {c: model.predict_interval(X, c) for c in [0.9, 0.95, *COVERAGES]}
        scores = {c: interval_score(y, ends, c) for c, ends in bounds.items()}
        held = {c: are_within(y, ends).mean() for c, ends in bounds.items()}
        yield {
            "task": name,
            "MAE": np.abs(errors).mean(),
            "RMSE": np.sqrt(np.mean(errors**2)),
            "CRPS": np.mean([scores[c] * (1 - c) / 2 for c in COVERAGES]),
            "95% interval score": scores[0.95],
            "95% coverage": round(held[0.95], 3),
            "90% coverage": round(held[0.9], 3),
            "added MB": round(peak[0]),
        }


def years() -> Rows:
    """The time of the default fit to one year of PM10, and to all twelve."""
    warm_up()
    for first, last in ((2008, 2008), (1998, 2009)):
        data = log_pm10(first, last)
        seconds, _ = timed(booster(data, n_jobs=THREADS).fit, data.X, data.y)
        yield {
            "years": last - first + 1,
            "readings": len(data.y),
            "fit (s)": round(seconds, 1),
        }
