"""What a feature adds, with its interval: on average, and along its range."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ggspatial._blas import one_blas_thread
from ggspatial._checks import check_coverage
from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel, fitted_of
from ggspatial.inference.estimates import Effect
from ggspatial.inference.steps import Steps
from ggspatial.inspection.inferring.coding import Coding
from ggspatial.inspection.inferring.effects_study import (
    EffectsStudy,
    effects_study,
    place_column,
    sample_of,
)
from ggspatial.inspection.results import effect_columns
from ggspatial.layers.columns import Label
from ggspatial.model.fitted import Fitted

CURVE_POINTS = 100


def study_for(model: GGModel, X: Any, y: Any, output: Any) -> EffectsStudy:
    """The study of the rows that a user gives."""
    column = place_column(fitted_of(model).schema)
    return effects_study(model, sample_of(model, X, y), column, output)


def check_feature(fitted: Fitted, feature: Label) -> None:
    labels = [own.label for own in fitted.schema.features]
    if feature not in labels:
        raise ValueError(
            f"{feature!r} is not one of the model's features, which begin {labels[:8]}"
        )


def effect_of(study: EffectsStudy, feature: Label) -> tuple[Coding, Effect]:
    if feature in study.redundant:
        raise ValueError(
            f"{feature!r} follows exactly from {study.redundant[feature]}, so it has "
            "no effect of its own; ask for one of those, or fit the model without one"
        )
    if feature not in study.effects:
        raise ValueError(
            f"the effect of {feature!r} cannot be measured: it is the same in all "
            f"{len(study.y):,} rows, or they are too few for so many features"
        )
    return study.codings[feature], study.effects[feature]


def term_names(coding: Coding) -> list[Label]:
    """A name for each of a feature's variables."""
    label = coding.feature.label
    if not coding.is_category:
        return [label]
    return [f"{label}={level}" for level in coding.levels[1:]]


def _averages(
    fitted: Fitted, study: EffectsStudy, label: Label, coverage: float
) -> pd.DataFrame:
    """The rows of one feature."""
    columns: dict[str, Any] = {"feature": label, "level": None, "against": None}
    if label not in study.effects:
        unknown = Steps(np.array([np.nan]), np.array([np.nan]), 1)
        columns |= effect_columns(fitted, "estimate", unknown, coverage)
        return pd.DataFrame(columns | {"p_value": np.nan, "p_varies": np.nan}, [label])
    coding, effect = effect_of(study, label)
    if coding.is_category:
        columns["against"], *columns["level"] = coding.levels
    steps = effect.average(effect.one_more())
    columns |= effect_columns(fitted, "estimate", steps, coverage)
    columns["p_value"] = steps.p_values
    columns["p_varies"] = effect.p_varies
    return pd.DataFrame(columns, term_names(coding))


def typical_amount(model: GGModel, study: EffectsStudy) -> float | None:
    """The median of a target that is an amount on a log scale, as prices are."""
    if fitted_of(model).response.is_logged:
        return float(np.exp(np.median(study.y)))
    return float(np.median(study.y)) if getattr(model, "loss", "") == "gamma" else None


def money_columns(columns: Any, name: str, prices: Any) -> dict[str, Any]:
    """What an effect on a log scale, and its bounds, add to some prices."""
    sources = {"money": name, "money_lower": "lower", "money_upper": "upper"}
    return {
        key: prices * np.expm1(np.minimum(columns[source], 600))
        for key, source in sources.items()
    }


def _with_money(table: pd.DataFrame, name: str, typical: float | None) -> pd.DataFrame:
    if typical is not None:
        table = table.assign(**money_columns(table, name, typical))
        table.attrs["typical"] = typical
    return table


@one_warning_each()
@one_blas_thread()
def average_effects(
    model: GGModel, X: Any, y: Any, *, coverage: float = 0.9, output: Any = None
) -> pd.DataFrame:
    """What one more unit of each feature adds, with the others and place held equal.

    This is the average marginal effect. Sales to which the fit gave no weight are left
    out.

    Parameters
    ----------
    model : fitted estimator
    X : table with the training columns
    y : array of shape (n_rows,)
    coverage : float, default 0.9
    output : class label, optional
        Needed when there are more than two classes. It stands against all the others.

    Returns
    -------
    DataFrame
        A row for each ``feature``, and for each ``level`` of a category ``against``
        its commonest, indexed as ``"sqft"`` or ``"type=flat"``. ``estimate`` is on the
        model's scale (a date's unit is a year), with ``percent`` for a log scale, the
        bounds ``lower`` and ``upper``, and ``p_value``. ``p_varies`` tests whether the
        effect is the same in every place. For a log target or a gamma loss, ``money``,
        ``money_lower`` and ``money_upper`` are the effect on the median of `y`, which
        is ``attrs["typical"]``. What the rows cannot measure is NaN.

    Examples
    --------
    >>> from ggspatial import GGBoostRegressor, datasets
    >>> sales = datasets.make_sales(300, n_numeric=2, random_state=0)
    >>> model = GGBoostRegressor(target_transform="log", n_members=1)
    >>> model = model.fit(sales.X, sales.frame.price)
    >>> effects = average_effects(model, sales.X, sales.frame.price)
    >>> bool(effects.loc["age", "upper"] < 0 < effects.loc["sqft", "lower"])
    True
    """
    check_coverage(coverage)
    fitted = fitted_of(model)
    schema = fitted.schema
    own = {feature.label for feature in schema.features}
    labels = [label for label in schema.labels if label in own]
    if not labels:
        raise ValueError("the model has no features; location_effect maps place")
    study = study_for(model, X, y, output)
    table = pd.concat([_averages(fitted, study, label, coverage) for label in labels])
    table = _with_money(table, "estimate", typical_amount(model, study))
    table.attrs["n_rows"] = len(study.y)
    return table.rename_axis("term")


def _curve_values(known: np.ndarray) -> np.ndarray:
    """Every value if there are few, or else some by rank and some evenly spaced."""
    distinct = np.unique(known)
    if len(distinct) <= CURVE_POINTS:
        return distinct
    shares = np.linspace(0, 1, CURVE_POINTS // 2)
    by_rank = np.quantile(known, shares, method="nearest")
    even = np.interp(shares, [0, 1], np.quantile(known, [0.001, 0.999]))
    is_whole = (distinct == distinct.round()).all()
    return np.union1d(by_rank, even.round() if is_whole else even)


@one_warning_each()
@one_blas_thread()
def effect_curve(
    model: GGModel,
    X: Any,
    y: Any,
    feature: Any,
    *,
    values: Any = None,
    coverage: float = 0.9,
    output: Any = None,
) -> pd.DataFrame:
    """What one feature adds along its range: its partial dependence, with a band.

    Parameters
    ----------
    model, X, y, coverage, output
        As in `average_effects`.
    feature : column label
    values : array, optional
        Where to read the curve, within the range of `X`. By default, every level of a
        category, and at most 100 values of a number.

    Returns
    -------
    DataFrame
        For each ``value``: ``effect`` (on the model's scale, less its mean over the
        rows), ``percent`` (the same, for a log scale), the pointwise bounds ``lower``
        and ``upper``, and ``n_rows`` (those whose value is nearest to this one).
        ``money`` and its bounds are as in `average_effects`.
    """
    check_coverage(coverage)
    check_feature(fitted_of(model), feature)
    return curve_of(model, study_for(model, X, y, output), feature, values, coverage)


@one_blas_thread()
def curve_of(
    model: GGModel,
    study: EffectsStudy,
    feature: Label,
    values: Any = None,
    coverage: float = 0.9,
) -> pd.DataFrame:
    """As `effect_curve`, from a study of the rows."""
    fitted = fitted_of(model)
    coding, effect = effect_of(study, feature)
    of_rows = np.column_stack([variable.values for variable in effect.variables])
    of_rows = of_rows[~np.isnan(of_rows).any(axis=1)]
    if values is not None:
        values = pd.Series(values, name=feature).reset_index(drop=True)
        points = checked_values(coding, effect, values)
    elif coding.is_category:
        values, points = coding.levels, coding.encode(coding.codes)
    else:
        points = _curve_values(of_rows[:, 0])[:, None]
        values = coding.shown(points[:, 0])
    columns = effect_columns(fitted, "effect", effect.curve(points), coverage)
    gaps, nearest = KDTree(points).query(of_rows)
    is_counted = gaps == 0 if coding.is_category else slice(None)
    n_rows = np.bincount(nearest[is_counted], minlength=len(points))
    table = pd.DataFrame({"value": values} | columns | {"n_rows": n_rows})
    return _with_money(table, "effect", typical_amount(model, study))


def checked_values(
    coding: Coding, effect: Effect, values: pd.Series, also: pd.Series | None = None
) -> np.ndarray:
    """A user's values as an effect takes them.

    They must be within the range of its rows, or of the column `also`.
    """
    points = coding.read(values)
    ends = np.transpose([own.known[[0, -1]] for own in effect.variables])
    if also is not None:
        ends = np.vstack([ends, coding.read(also)])
    low, high = np.nanmin(ends, axis=0), np.nanmax(ends, axis=0)
    is_known = ((low <= points) & (points <= high)).all(axis=1)
    if coding.is_category:
        is_known &= coding.feature.values(values) > 0
    if not is_known.all():
        span = "levels" if coding.is_category else "range"
        raise ValueError(
            f"{values[~is_known].tolist()[0]!r} is outside the {span} of "
            f"{coding.feature.label!r} in these rows, so its effect cannot be measured"
        )
    return points
