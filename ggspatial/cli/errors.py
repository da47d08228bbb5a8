"""Errors in words."""

import numpy as np
import pandas as pd

from ggspatial.cli.options import Training
from ggspatial.model.wording import amount


def errors(y: pd.Series, predicted: np.ndarray, training: Training) -> str:
    """The errors of some predictions, as lines of text."""
    observed = y.to_numpy()
    if training.classify:
        lines = {"accuracy": f"{np.mean(observed == predicted):.1%}"}
        lines["commonest class"] = f"{y.value_counts(normalize=True).iloc[0]:.1%}"
    else:
        error = predicted - observed
        lines = {"mean absolute error": amount(np.abs(error).mean())}
        if (observed > 0).all():
            lines["median error"] = f"{np.median(np.abs(error) / observed):.1%}"
        if training.log:
            error = np.log(predicted / observed)
            observed = np.log(observed)
        scale = " of logs" * training.log
        lines["RMSE" + scale] = amount(np.sqrt(np.mean(error**2)))
        r_squared = 1 - np.mean(error**2) / (observed.var() or np.nan)
        lines["R squared" + scale] = f"{r_squared:.3f}"
    return "\n".join(f"  {name:<21} {value}" for name, value in lines.items())
