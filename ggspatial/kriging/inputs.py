"""A feature's codes as the numbers that kernels and curves take."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ggspatial.forest.codes import Codes

BUMP_CENTRES = np.linspace(-2, 2, 6)
BUMP_WIDTH = 0.8
MAX_LEVELS = 32  # of a category, that get an additive effect of their own


class FieldInput(NamedTuple):
    """One feature of the field."""

    column: int
    is_category: bool
    values: np.ndarray  # by code; only the equality of a category's values matters
    # (codes, functions) of its additive curve. A number's first function is its line.
    basis: np.ndarray
    # The sign that each function's coefficient must have, or 0 for either.
    signs: np.ndarray | float = 0.0


def number_input(column: int, thresholds: np.ndarray, codes: np.ndarray) -> FieldInput:
    """Each bin stands at the mean of its normal score and its softly clipped z-score.

    Missing is 0.
    """
    counts = np.bincount(codes, minlength=len(thresholds) + 2)[1:]
    shares = counts / max(counts.sum(), 1)
    normal_scores = ndtri((np.cumsum(counts) - counts / 2 + 0.5) / (counts.sum() + 1))
    centres = _bin_centres(thresholds)
    deviations = centres - shares @ centres
    z_scores = deviations / (np.sqrt(shares @ deviations**2) or 1)
    values = np.append(0, (normal_scores + 3 * np.tanh(z_scores / 3)) / 2)
    bumps = np.exp(-0.5 * ((values[:, None] - BUMP_CENTRES) / BUMP_WIDTH) ** 2)
    functions = [values, *bumps.T]
    if not codes.all():
        functions.append(np.arange(len(values)) == 0)
    return FieldInput(column, False, values, np.column_stack(functions))


def monotone_input(free: FieldInput, direction: int) -> FieldInput:
    """A number as ramps that all go one way. The kernels do not see it."""
    ramps = ndtr((free.values[:, None] - BUMP_CENTRES) / (BUMP_WIDTH / 2))
    basis = free.basis.copy()
    basis[:, 1 : 1 + len(BUMP_CENTRES)] = ramps
    signs = direction * (np.arange(basis.shape[1]) <= len(BUMP_CENTRES))
    return free._replace(values=np.zeros(len(basis)), basis=basis, signs=signs)


def category_input(column: int, n_codes: int, codes: np.ndarray) -> FieldInput:
    """A category's curve is an effect for each of its commonest levels."""
    counts = np.bincount(codes, minlength=n_codes)
    commonest = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    values = np.arange(n_codes, dtype=float)
    indicators = (values[:, None] == commonest).astype(float)
    return FieldInput(column, True, values, indicators)


def _bin_centres(thresholds: np.ndarray) -> np.ndarray:
    """On a scale of about 1.

    An outer bin is taken to be as wide as the one beside it.
    """
    if len(thresholds) < 2:
        return np.arange(len(thresholds) + 1.0)
    cuts = np.clip(thresholds, -1e100, 1e100)
    cuts = cuts / np.abs(cuts).max()
    edges = np.pad(cuts, 1, mode="reflect", reflect_type="odd")
    return (edges[:-1] + edges[1:]) / 2


def codes_in(codes: Codes, columns: list[int]) -> np.ndarray:
    """Some rows' codes, of shape (columns, rows)."""
    chosen = [codes.column(column) for column in columns]
    return np.array(chosen, np.uint16).reshape(len(chosen), codes.n_rows)


def values_of(inputs: Sequence[Any], codes: np.ndarray) -> np.ndarray:
    """Of shape (rows, inputs), from inputs or curves and codes (inputs, rows)."""
    values = np.empty(codes.shape[::-1])
    for j, feature in enumerate(inputs):
        values[:, j] = feature.values[codes[j]]
    return values


def design_matrix(bases: list[np.ndarray], codes: np.ndarray) -> np.ndarray:
    """A constant and then each input's functions, of shape (rows, functions)."""
    functions = [
        basis.take(own, axis=0, mode="clip")
        for basis, own in zip(bases, codes, strict=True)
    ]
    return np.hstack([np.ones((codes.shape[1], 1)), *functions])


def signs_of(inputs: list[FieldInput]) -> np.ndarray:
    """For each function of `design_matrix`."""
    signs = [
        np.broadcast_to(feature.signs, feature.basis.shape[1]) for feature in inputs
    ]
    return np.concatenate([[0.0], *signs])
