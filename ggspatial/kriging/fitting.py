"""Fitting a field."""

from typing import NamedTuple

import numpy as np

from ggspatial._threads import Team
from ggspatial.forest.codes import Codes
from ggspatial.graphs.graph import SiteGraph
from ggspatial.kriging.cells import draw_tessellations
from ggspatial.kriging.detours import embed_detours
from ggspatial.kriging.field import Curve, Field
from ggspatial.kriging.inputs import FieldInput
from ggspatial.kriging.likelihood import learn_settings
from ggspatial.kriging.observations import Observations, coordinates
from ggspatial.kriging.solving import solve

# Weights are kept this near their mean. A heavier row would have too little noise to
# invert.
WEIGHT_RANGE = (1e-9, 1e2)


class Places(NamedTuple):
    """Where the rows are."""

    column: int  # of their site codes
    positions: np.ndarray  # (rows, dimensions)
    site_positions: np.ndarray
    land: SiteGraph | None  # the sites' graph, if its edges keep within a boundary


class Kriged(NamedTuple):
    """A score is `constant` plus the field's."""

    constant: float
    field: Field
    held_out: list[np.ndarray]  # each fold's scores, by the fit without it


def fit_field(
    codes: Codes,
    inputs: list[FieldInput],
    places: Places,
    y: np.ndarray,
    weights: np.ndarray,
    folds: list[np.ndarray],
    rng: np.random.Generator,
    team: Team,
) -> Kriged:
    """Learn from the rows that have weight, which must have a place.

    BLAS should be held to one thread.
    """
    is_learned = weights > 0
    sites = codes.column(places.column)
    occupied = np.unique(sites[is_learned]) - 1
    origin = places.site_positions[occupied].mean(axis=0)
    site_positions = places.site_positions - origin
    radius = float(np.sqrt((site_positions[occupied] ** 2).sum(axis=1).mean())) or 1.0
    detours = np.empty((len(site_positions), 0))
    if places.land is not None:
        detours = embed_detours(places.land, site_positions, occupied, rng, team)
    detours = np.pad(detours, [(1, 0), (0, 0)]).astype(np.float32)
    positions = (places.positions - origin).astype(np.float32)

    mean = float(np.average(y, weights=weights))
    unit = float(np.sqrt(np.average((y - mean) ** 2, weights=weights))) or 1.0
    observations = Observations(
        inputs=inputs,
        codes=np.array(
            [codes.column(feature.column) for feature in inputs], np.uint16
        ).reshape(-1, len(y)),
        sites=sites,
        positions=positions.astype(float) / radius,
        detours=detours.astype(float) / radius,
        y=(y - mean) / unit,
        weights=is_learned
        * np.clip(weights / weights[is_learned].mean(), *WEIGHT_RANGE),
    )
    learned = learn_settings(observations, rng)
    metric = learned.metric / radius
    site_coordinates = coordinates(site_positions, detours[1:], metric)
    tessellations = draw_tessellations(sites, is_learned, site_coordinates, rng)
    solution = solve(observations, learned, tessellations, folds, team)

    ends = np.cumsum([1, *(feature.basis.shape[1] for feature in inputs)])
    constant, *coefficients = np.split(unit * solution.coefficients, ends[:-1])
    kept = np.any([cells.is_member for cells in tessellations], axis=0)
    field = Field(
        curves=[
            Curve(feature.column, feature.values, feature.basis @ c)
            for feature, c in zip(inputs, coefficients, strict=True)
        ],
        covariance=learned.covariance,
        place=places.column,
        origin=origin,
        metric=metric,
        detours=detours,
        cell_of_site=np.array(
            [cells.cell_of_site for cells in tessellations], np.uint32
        ),
        codes=observations.codes[:, kept],
        sites=sites[kept],
        positions=positions[kept],
        weights=solution.weights[:, kept].astype(np.float32),
        unit=unit,
    )
    return Kriged(
        mean + constant[0],
        field,
        [mean + unit * scores for scores in solution.held_out],
    )
