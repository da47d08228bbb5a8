"""When a classifier's trees are blended with a linear model of a network's smoothed
features, and how.
"""

import numpy as np
from scipy.optimize import minimize_scalar

from ggspatial.boosting.committee import Committee
from ggspatial.boosting.losses import Logistic, Softmax
from ggspatial.estimators.blend import NEGLIGIBLE_SHARE, Blend, by_row, mix
from ggspatial.estimators.kriging import feature_inputs
from ggspatial.estimators.settings import Settings
from ggspatial.estimators.study import Study
from ggspatial.kriging.smoothing import fit_smoothed
from ggspatial.model.terms import LookupTerm


def network_to_smooth(
    settings: Settings, study: Study, folds: list[np.ndarray]
) -> int | None:
    """The coded column of the first network, if a committee of classifiers has one and
    holds rows out.
    """
    is_log_loss = isinstance(study.target.loss, Logistic | Softmax)
    is_committee = len(folds) > 1 or (len(study.validation) and settings.n_members != 1)
    if (
        not (settings.smoothing and is_log_loss and is_committee and len(folds[0]))
        or settings.monotone
    ):
        return None
    locators = study.schema.locators.items()
    return next(
        (
            column
            for column, own in locators
            if own.site_ids and own.site_positions is None
        ),
        None,
    )


def with_smoothing(
    blend: Blend,
    study: Study,
    column: int,
    committee: Committee,
    folds: list[np.ndarray],
) -> Blend:
    """Fit the linear model, hold it out as the trees were, and blend the two by
    held-out loss.
    """
    schema = study.schema
    y, loss, *_ = study.target
    is_learned = np.zeros(len(y), bool)
    is_learned[study.usable] = True
    numbers = [
        column
        for column, feature in enumerate(schema.features)
        if feature.kind == "number"
    ]
    inputs = feature_inputs(schema, study.rows.codes, is_learned, numbers)
    if not inputs:
        return blend

    def objective(raw: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
        raw = np.ascontiguousarray(raw.T)
        return weights @ loss.value(y, raw), (weights * loss.derivatives(y, raw)[0]).T

    graph = schema.layer(column).graph
    weights = is_learned * study.weights
    smoothed = fit_smoothed(
        study.rows.codes,
        inputs,
        column,
        graph,
        weights,
        objective,
        loss.n_outputs,
        folds,
    )
    held_out = by_row(folds, smoothed.held_out, len(y))
    both = np.flatnonzero(~np.isnan(held_out[0]))

    def held_out_loss(share: float) -> float:
        raw = (1 - share) * committee.held_out_raw[:, both] + share * held_out[:, both]
        return study.weights[both] @ loss.value(y[both], raw)

    share = float(minimize_scalar(held_out_loss, bounds=(0, 1 - NEGLIGIBLE_SHARE)).x)
    if share < NEGLIGIBLE_SHARE:
        return blend
    starts = np.cumsum([0, *(effect.shape[1] for effect in smoothed.effects)])
    term = LookupTerm(
        np.array(smoothed.columns), starts, share * np.hstack(smoothed.effects)
    )
    return mix(
        committee,
        blend.tried,
        Blend(smoothed.constant, [term], held_out, blend.tried),
        share,
    )
