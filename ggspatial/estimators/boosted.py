"""The boosted estimators."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from ggspatial.boosting.committee import Plan
from ggspatial.boosting.losses import Custom, Logistic, Loss, Softmax
from ggspatial.estimators.base import GGModel, PairedScore, fitted_of
from ggspatial.estimators.classification import Classifier
from ggspatial.estimators.regression import Regressor
from ggspatial.fitting.data import TrainingData
from ggspatial.fitting.member_plans import plan_members
from ggspatial.fitting.settings import Settings
from ggspatial.layers.columns import Label


class Boosted(PairedScore, GGModel):
    """What the boosted estimators share."""

    def _plan(
        self, settings: Settings, data: TrainingData, rng: np.random.Generator
    ) -> list[Plan]:
        return plan_members(settings, data, rng)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : GeoDataFrame, DataFrame, array or sparse matrix of shape (n_rows, n_columns)
            Numbers, booleans, text, categories and dates are taken as they come,
            missing values too.
        y : array of shape (n_rows,)
            A Series follows its index. If that is in another order than the index of
            `X`, and either only counts the rows, it is refused.
        sample_weight : array of shape (n_rows,), optional
        X_val, y_val : optional
            Rows on which every member stops early, in place of a share of `X`.
        """
        return self._fit(X, y, sample_weight, X_val, y_val)

    @property
    def kriging_share_(self) -> float:
        """Kriging's share of the blend; 0 if it is off or did not help."""
        return fitted_of(self).field_share

    @property
    def oof_prediction_(self) -> np.ndarray:
        """Each training row's prediction by the fits that held it out; else NaN."""
        return fitted_of(self).response.predictions(fitted_of(self).held_out.raw)


class GGBoostRegressor(Boosted, Regressor):
    """Gradient boosting whose splits can be connected regions of a graph.

    A parameter left at "auto" differs between the members of the committee; a value is
    obeyed by all.

    Parameters
    ----------
    layers : "auto" or list of layers, default "auto"
        "auto" makes a layer of the geometry column, or else of columns named as
        coordinates, such as longitude and latitude. ``[]`` is ordinary gradient
        boosting.
    loss : str or callable, default "squared_error"
        Also "absolute_error", "huber", "quantile", "poisson", "gamma" or "tweedie". A
        function takes ``(y, raw)`` for any subset of the rows and returns their
        ``(gradients, hessians)``.
    target_transform : {None, "log"}, default None
        "log" fits on logarithms and predicts in the units of ``y``.
    n_estimators : int or "auto"
        The most rounds of each member: 5,000 with early stopping and 500 without.
    learning_rate : float or "auto"
    max_leaves : int, None or "auto"
    max_depth : int or None, default None
    min_samples_leaf : int or "auto"
    reg_lambda : float or "auto"
        Added to the sum of Hessians in gains and leaf weights.
    gamma : float, default 0
        Taken from each split's gain. XGBoost leaves a half out of the gain, so its
        gamma is twice this.
    subsample : float or "auto"
        The share of rows that each tree learns from.
    max_features : float or "auto"
        The share of ordinary columns that each tree may split.
    max_bins : int, default 255
        The most bins of a number or date.
    early_stopping : bool or float, default True
        Whether each member holds out rows to choose its rounds, or the share that it
        holds out. With True, fewer than 30 rows are not divided.
    n_members : int or "auto"
        Boosters in the committee. "auto" is 6, and falls by steps to 1 at 720,000 rows.
    monotone : dict, optional
        Maps a feature to 1 if predictions may not fall as it rises, or to -1 if they
        may not rise.
    quantile : float, default 0.5
        For ``loss="quantile"``.
    tweedie_power : float, default 1.5
        For ``loss="tweedie"``.
    huber_delta : float or "auto"
        For ``loss="huber"``. "auto" is the target's median absolute deviation.
    exposure : str or int, optional
        The column of ``X`` by which a rate is multiplied, such as births for a count of
        deaths.
    offset : str or int, optional
        The column of ``X`` that is added to the raw score.
    kriging : "auto", True or False, default "auto"
        Blend the trees with a Gaussian process over place and features. "auto" does if
        a layer has distances, unless there are over 12 classes. True raises where it
        cannot.
    time : "auto", str, int or None, default "auto"
        The date or numeric column along which a trend is fitted and carried on. "auto"
        takes the date feature if there is exactly one, unless it is monotone or
        ``layers=[]``. At prediction a blank or absent time means the last training
        date.
    groups : str or int, optional
        The column of ``X``, such as a station or parcel, whose rows are held out
        together. It is not a feature, and prediction does not need it.
    vertical_equity : bool, default False
        Stretch the values of a log target until cheap and dear held-out rows pass the
        IAAO's tests alike. It costs a few percent of the squared error.
    screen_prices : "auto", True or False, default "auto"
        Give no weight to sales that are not market prices: gross prices, deeds of
        several parcels, and sales from before the building existed. "auto" does if the
        target is named as a price, or has no name and is in round amounts.
    trusted : list of str, optional
        Features to keep although the target follows from them, alone or with one other
        column. Any other such feature is refused as a leak.
    n_jobs : int, default -1
        Threads; -1 is every core. It never changes a result.
    random_state : int, optional
    verbose : bool, default False
        Show a progress bar.

    Attributes
    ----------
    held_out_errors_ : DataFrame
        Errors at known places, at new places, in new areas and at later dates.
    oof_prediction_ : array of shape (n_rows,)
        Each training row's prediction by a fit that did without it.
    kriging_share_ : float
        Kriging's share of the blend, from 0 to 1.
    feature_importances_ : Series
        Each feature's and layer's share of the trees' gain.
    layers_ : list of Sites
    n_trees_ : int
    n_features_in_ : int
    feature_names_in_ : array of str

    Examples
    --------
    >>> from ggspatial import datasets
    >>> sales = datasets.make_sales(1000, random_state=0)
    >>> model = GGBoostRegressor(target_transform="log", random_state=0)
    >>> model.fit(sales.X, sales.frame.price).predict_interval(sales.X[:3]).shape
    (3, 2)
    """

    def __init__(
        self,
        layers: Any = "auto",
        *,
        loss: str | Callable[..., Any] = "squared_error",
        target_transform: str | None = None,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaves: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: int | str = "auto",
        reg_lambda: float | str = "auto",
        gamma: float = 0.0,
        subsample: float | str = "auto",
        max_features: float | str = "auto",
        max_bins: int = 255,
        early_stopping: bool | float = True,
        n_members: int | str = "auto",
        monotone: Mapping[Label, int] | None = None,
        quantile: float = 0.5,
        tweedie_power: float = 1.5,
        huber_delta: float | str = "auto",
        exposure: Label | None = None,
        offset: Label | None = None,
        kriging: bool | str = "auto",
        time: Label | None = "auto",
        groups: Label | None = None,
        vertical_equity: bool = False,
        screen_prices: bool | str = "auto",
        trusted: Sequence[Label] | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield predictions after each round of the trees.

        Kriging and the trend are there from the start.
        """
        return self._staged(X)


class GGBoostClassifier(Boosted, Classifier):
    """Graph gradient boosting for two or more classes, with labels of any type.

    Parameters not listed here are those of `GGBoostRegressor`.

    Parameters
    ----------
    loss : "log_loss" or callable, default "log_loss"
        For two classes, a function may take ``(y, log_odds)`` with ``y`` as 0 and 1,
        and return ``(gradients, hessians)``.
    class_weight : dict or "balanced", optional
    monotone : dict, optional
        For two classes only; it constrains the probability of ``classes_[1]``.
    time : "auto", str, int or None, default "auto"
        The column that kriging takes as time. A classifier has no trend.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    oof_prediction_ : array of shape (n_rows, n_classes)
    held_out_errors_, kriging_share_, feature_importances_, layers_, n_trees_
        As in `GGBoostRegressor`.
    n_features_in_, feature_names_in_
        As in `GGBoostRegressor`.

    Examples
    --------
    >>> from ggspatial import datasets
    >>> data = datasets.make_u_shape(300, task="classification", random_state=0)
    >>> model = GGBoostClassifier(random_state=0).fit(data.X, data.y)
    >>> model.predict_proba(data.X).shape
    (300, 2)
    """

    def __init__(
        self,
        layers: Any = "auto",
        *,
        loss: str | Callable[..., Any] = "log_loss",
        class_weight: Mapping[Any, float] | str | None = None,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaves: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: int | str = "auto",
        reg_lambda: float | str = "auto",
        gamma: float = 0.0,
        subsample: float | str = "auto",
        max_features: float | str = "auto",
        max_bins: int = 255,
        early_stopping: bool | float = True,
        n_members: int | str = "auto",
        monotone: Mapping[Label, int] | None = None,
        kriging: bool | str = "auto",
        time: Label | None = "auto",
        groups: Label | None = None,
        trusted: Sequence[Label] | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _loss(self, settings: Settings, n_classes: int) -> Loss:
        loss = settings.loss
        if n_classes > 2 and (callable(loss) or settings.monotone):
            raise ValueError(
                "a loss function and monotone constraints need two classes, "
                f"and y has {n_classes}"
            )
        if callable(loss):
            return Custom(loss, link="logit")
        if loss != "log_loss":
            raise ValueError(f"loss must be 'log_loss' or a function, not {loss!r}")
        return Logistic() if n_classes == 2 else Softmax(n_classes)

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Yield probabilities after each round, with the members side by side."""
        return self._staged(X)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the likeliest classes after each round."""
        return (self.classes_[stage.argmax(axis=1)] for stage in self._staged(X))
