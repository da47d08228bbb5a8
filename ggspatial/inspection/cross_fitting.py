"""Held-out scores for every training row, though the model held out only some."""

import numpy as np
import pandas as pd
from sklearn.base import clone

from ggspatial._warnings import without_warnings
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inspection.diagnostics import honest_scores

N_FOLDS = 5


def _refitted(model: GGModel, X: pd.DataFrame, y: pd.Series) -> GGModel:
    """A copy of the model that holds out every one of these rows."""
    fitted = fitted_of(model)
    copy = clone(model)
    y = y.rename(fitted.response.name)  # which says whether it is a price
    if np.isnan(fitted.held_out.raw).any() and hasattr(copy, "early_stopping"):
        copy.set_params(n_members=N_FOLDS, early_stopping=1 / N_FOLDS)
    if (groups := fitted.schema.groups) is not None and groups not in X:
        X = X.assign(**{str(groups): np.arange(len(X))})
    # The model's own fit has warned of these rows.
    with without_warnings():
        return copy._fit(X[fitted.schema.labels], y, None, validation_splits=False)


def held_out_scores(model: GGModel, X: pd.DataFrame, y: pd.Series) -> np.ndarray:
    """As `honest_scores`, but a copy scores the rows that the model never held out."""
    raw, is_training = honest_scores(model, X)
    is_unscored = np.isnan(raw[0])
    if not is_unscored.any():
        return raw
    if is_training.sum() < fitted_of(model).held_out.raw.shape[1] / 2:
        raise ValueError(
            f"the model learned from {is_unscored.sum():,} of these rows and never "
            "held them out; give all its training rows, so that a copy can"
        )
    copy = _refitted(model, X[is_training], y[is_training])
    raw[:, is_unscored] = fitted_of(copy).held_out.raw[:, is_unscored[is_training]]
    return raw
