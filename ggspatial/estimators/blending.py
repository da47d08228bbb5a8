"""When to krige, and how the field is blended with the trees."""

from typing import NamedTuple

import numpy as np

from ggspatial._threads import Team
from ggspatial.boosting.booster import Sample
from ggspatial.estimators.settings import Settings
from ggspatial.kriging.fitting import Kriged, Places, fit_field
from ggspatial.kriging.inputs import Input, category_input, number_input
from ggspatial.model.rows import Rows
from ggspatial.model.schema import Schema

MAX_INPUTS = 60  # the features with the most gain in the trees
MIN_ROWS = 10
SHARE_SD = 0.4  # of the prior on the field's share, about a half
MEMBER_NOISE = 0.03  # of one member's squared error is its own, and averages out in the committee
NEGLIGIBLE_SHARE = 0.02


def _obstacle(settings: Settings, schema: Schema, n_rows: int) -> str | None:
    if settings.loss != "squared_error":
        return "loss='squared_error'"
    if any((settings.monotone or {}).values()):
        return "no monotone columns, since a field may rise and fall"
    if schema.place is None:
        return "a layer with distances: geometry, or a Manifold"
    if n_rows < MIN_ROWS:
        return f"at least {MIN_ROWS} rows with a place"
    return None


def wants_field(settings: Settings, schema: Schema, n_placed_rows: int) -> bool:
    """Whether to krige. Raises ValueError if the user asks for what cannot work."""
    obstacle = _obstacle(settings, schema, n_placed_rows)
    if settings.kriging == "auto":
        return obstacle is None and settings.n_members != 1
    if settings.kriging and obstacle:
        raise ValueError(f"kriging=True needs {obstacle}")
    return bool(settings.kriging)


def _inputs(schema: Schema, rows: Rows, is_learned: np.ndarray, gains: np.ndarray) -> list[Input]:
    inputs = []
    for column in np.sort(np.argsort(-gains[: len(schema.features)], kind="stable")[:MAX_INPUTS]).tolist():
        feature = schema.features[column]
        codes = rows.codes.column(column)[is_learned]
        if codes.min() == codes.max():
            continue
        if feature.kind == "category":
            inputs.append(category_input(column, feature.n_bins + 1, codes))
        else:
            inputs.append(number_input(column, feature.thresholds, codes))
    return inputs


def krige(
    schema: Schema,
    rows: Rows,
    sample: Sample,
    is_learned: np.ndarray,
    gains: np.ndarray,
    folds: list[np.ndarray],
    rng: np.random.Generator,
    team: Team,
) -> Kriged:
    """Fit a field to the response less the offsets. Its held-out scores leave the offsets out too."""
    assert schema.place is not None
    geography = schema.geographies.get(schema.place)
    has_boundary = geography is not None and geography.outline is not None
    land = schema.layer(schema.place).graph if has_boundary else None
    return fit_field(
        codes=rows.codes,
        inputs=_inputs(schema, rows, is_learned, gains),
        places=Places(schema.place, rows.positions, schema.site_positions, land),
        y=sample.y - sample.offset_of(slice(None)),
        weights=is_learned * (1.0 if sample.weights is None else sample.weights),
        folds=folds,
        rng=rng,
        team=team,
    )


class Contest(NamedTuple):
    """Rows that both the trees and the field held out. Offsets are taken from all three scores."""

    y: np.ndarray
    trees: np.ndarray
    field: np.ndarray
    weights: np.ndarray
    units: np.ndarray
    unheard: float  # the share of the committee that has no say in a row's held-out score


def field_share(contest: Contest) -> float:
    """The least-squares share of the field, shrunk toward a half as far as it is uncertain."""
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
    # A member's own noise is in both the errors and the gaps, and would count in the field's favour.
    noise = min(MEMBER_NOISE * contest.unheard * (weights @ errors**2), 0.4 * mean_square_gap)
    share = (weights @ (gaps * errors) - noise) / (mean_square_gap - noise)
    by_unit = np.bincount(contest.units, weights * gaps * (errors - share * gaps))
    variance = by_unit.var() * len(by_unit) / (mean_square_gap - noise) ** 2
    shrunk = 0.5 + (share - 0.5) * SHARE_SD**2 / (SHARE_SD**2 + variance)
    return 0.0 if shrunk < NEGLIGIBLE_SHARE else float(min(shrunk, 1 - NEGLIGIBLE_SHARE))
