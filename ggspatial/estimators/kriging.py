"""When to krige, and how the field is blended with the trees."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ggspatial._threads import Team
from ggspatial.boosting.committee import Committee
from ggspatial.estimators.blend import NEGLIGIBLE_SHARE, Blend, by_row, mix
from ggspatial.estimators.settings import Settings
from ggspatial.estimators.study import Study
from ggspatial.estimators.trials import Trial
from ggspatial.forest.codes import Codes
from ggspatial.kriging.fitting import Kriged, Places, fit_field
from ggspatial.kriging.inputs import Input, category_input, number_input
from ggspatial.model.schema import Schema
from ggspatial.model.terms import FieldTerm

MAX_INPUTS = 60  # the features with the most gain in the trees
MIN_ROWS = 10
SHARE_SD = 0.4  # of the prior on the field's share, about a half


def _obstacle(settings: Settings, schema: Schema, n_rows: int) -> str | None:
    """What kriging needs and this fit lacks, if anything."""
    if settings.loss != "squared_error":
        return "loss='squared_error'"
    if any((settings.monotone or {}).values()):
        return "no monotone columns, since a field may rise and fall"
    if schema.place is None:
        return "a layer with distances: geometry, or a Manifold"
    if n_rows < MIN_ROWS:
        return f"at least {MIN_ROWS} rows with a place"
    return None


def wants_field(settings: Settings, study: Study) -> bool:
    """Whether to krige. Raises ValueError if the user asks for what cannot work."""
    obstacle = _obstacle(settings, study.schema, len(study.placed))
    if settings.kriging == "auto":
        return obstacle is None and settings.n_members != 1
    if settings.kriging and obstacle:
        raise ValueError(f"kriging=True needs {obstacle}")
    return bool(settings.kriging)


def feature_inputs(
    schema: Schema, codes: Codes, is_learned: np.ndarray, columns: Iterable[int]
) -> list[Input]:
    """An input for each of these features that varies among the rows learned from."""
    inputs = []
    for column in columns:
        feature = schema.features[column]
        own = codes.column(column)[is_learned]
        if own.min() == own.max():
            continue
        if feature.kind == "category":
            inputs.append(category_input(column, feature.n_bins + 1, own))
        else:
            inputs.append(number_input(column, feature.thresholds, own))
    return inputs


def _krige(
    study: Study,
    y: np.ndarray,
    gains: np.ndarray,
    folds: list[np.ndarray],
    rng: np.random.Generator,
    team: Team,
) -> Kriged:
    """A field of `y` over place and the features with the most gain."""
    schema = study.schema
    assert schema.place is not None
    geography = schema.geographies.get(schema.place)
    has_boundary = geography is not None and geography.outline is not None
    land = schema.layer(schema.place).graph if has_boundary else None
    is_learned = np.zeros(len(y), bool)
    is_learned[study.placed] = True
    strongest = np.argsort(-gains[: len(schema.features)], kind="stable")[:MAX_INPUTS]
    return fit_field(
        codes=study.rows.codes,
        inputs=feature_inputs(
            schema, study.rows.codes, is_learned, sorted(strongest.tolist())
        ),
        places=Places(schema.place, study.rows.positions, schema.site_positions, land),
        y=y,
        weights=is_learned * study.weights,
        folds=folds,
        rng=rng,
        team=team,
    )


class Contest(NamedTuple):
    """Rows that both the trees and the field held out.

    Offsets are taken from all three scores.
    """

    y: np.ndarray
    trees: np.ndarray
    field: np.ndarray
    weights: np.ndarray
    units: np.ndarray


def field_share(contest: Contest) -> float:
    """The least-squares share of the field, shrunk toward a half as far as it is
    uncertain.
    """
    if len(contest.y) < MIN_ROWS:
        return 0.5
    weights = contest.weights / contest.weights.sum()
    spread = weights @ (contest.y - weights @ contest.y) ** 2
    if weights @ (contest.y - contest.field) ** 2 >= spread:
        return 0.0
    errors = contest.y - contest.trees
    gaps = contest.field - contest.trees
    mean_square_gap = weights @ gaps**2
    if not mean_square_gap:
        return 0.5
    share = weights @ (gaps * errors) / mean_square_gap
    by_unit = np.bincount(contest.units, weights * gaps * (errors - share * gaps))
    variance = by_unit.var() * len(by_unit) / mean_square_gap**2
    shrunk = 0.5 + (share - 0.5) * SHARE_SD**2 / (SHARE_SD**2 + variance)
    return (
        0.0 if shrunk < NEGLIGIBLE_SHARE else float(min(shrunk, 1 - NEGLIGIBLE_SHARE))
    )


def with_field(
    blend: Blend,
    study: Study,
    offsets: np.ndarray,
    committee: Committee,
    folds: list[np.ndarray],
    trials: list[Trial],
    rng: np.random.Generator,
    team: Team,
) -> Blend:
    """Krige what `offsets` leave, hold the field out as the trees were, and blend the
    two.
    """
    y = study.target.y - offsets
    gains = committee.forest.gains(study.rows.codes.n_columns)
    kriged = _krige(
        study, y, gains, folds + [trial.unseen for trial in trials], rng, team
    )
    (held_out,) = by_row(
        folds, [own[None] for own in kriged.held_out[: len(folds)]], len(y)
    )
    both = np.flatnonzero(~np.isnan(held_out) & study.has_weight)
    contest = Contest(
        y=y[both],
        trees=(committee.held_out_raw[0] - offsets)[both],
        field=held_out[both],
        weights=study.weights[both],
        units=np.unique(study.units.labels[both], return_inverse=True)[1],
    )
    share = field_share(contest)
    if not share:
        return blend
    tried = []
    for trial, unseen in zip(trials, kriged.held_out[len(folds) :], strict=True):
        tried.append(
            unseen[None, np.searchsorted(trial.unseen, trial.scored)]
            + offsets[trial.scored]
        )
    term = FieldTerm(kriged.field.times(share), share)
    field = Blend(
        np.array([kriged.constant]), [term], (held_out + offsets)[None], tried
    )
    return mix(committee, blend.tried, field, share)
