"""A linear model of features averaged over two links (Wu et al., 2019).

A row's score has its own features, and the mean features of the training rows near its
node. The two share their coefficients, and its own features have small further ones. A
node's own rows are never among those near it, so a training row and a new row look
alike.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from ggspatial.forest.codes import Codes
from ggspatial.graphs.graph import SiteGraph

PRIOR_VARIANCE = 10.0  # of a coefficient, for rows of about unit length
# The weights of a row's own features, against 1 for its neighbours' mean.
OWN_SHARED, OWN_ALONE = 0.5, 0.3
N_ITERATIONS = 60

# Takes raw scores of shape (rows, outputs) and weights, and gives the weighted loss and
# its gradient.
Objective = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray]]


class Smoothed(NamedTuple):
    """A score is `constant` plus an effect for the row's code in each of `columns`."""

    constant: np.ndarray
    columns: list[int]
    # (outputs, codes); each has a mean of 0 over the training rows.
    effects: list[np.ndarray]
    held_out: list[np.ndarray]  # (outputs, rows) for each fold, by the fit without it


class _Neighbourhood:
    """By site code, the weighted mean of training rows one or two links away."""

    def __init__(
        self, graph: SiteGraph, sites: np.ndarray, is_training: np.ndarray
    ) -> None:
        n_codes = graph.n_sites + 1
        strengths = graph.strengths
        if strengths is None:
            strengths = np.ones(len(graph.edges))
        strengths = strengths / (strengths.mean() if strengths.any() else 1)
        ends = tuple(graph.edges.T + 1)
        links = sparse.coo_array((strengths, ends), (n_codes, n_codes))
        links = (links + links.T + sparse.eye_array(n_codes)).tocsr()
        shrink = sparse.diags_array(links.sum(axis=1) ** -0.5)
        self.step = shrink @ links @ shrink
        self.returns = (self.step * self.step).sum(axis=1)[:, None]
        rows = np.flatnonzero(is_training)
        shares = 1 / np.bincount(sites[rows])[sites[rows]]
        shape = n_codes, len(sites)
        self.gather = sparse.csr_array((shares, (sites[rows], rows)), shape)
        self.totals = self._spread(self.gather @ np.ones((len(sites), 1))) + 0.02

    def _spread(self, values: np.ndarray) -> np.ndarray:
        """Two steps along the links, less what comes back to each site."""
        return self.step @ (self.step @ values) - self.returns * values

    def means(self, values: np.ndarray) -> np.ndarray:
        """From values by row, to means by site code."""
        return self._spread(self.gather @ values) / self.totals

    def transposed(self, values: np.ndarray) -> np.ndarray:
        """The transpose of `means`."""
        return self.gather.T @ self._spread(values / self.totals)


def _design(
    codes: Codes, inputs: dict[int, np.ndarray], is_training: np.ndarray
) -> tuple[sparse.csr_array, list[np.ndarray]]:
    """Values by row and by code, measured from the commonest to keep words sparse."""
    tables = []
    columns = []
    for column, values in inputs.items():
        commonest = np.bincount(codes.column(column)[is_training]).argmax()
        tables.append(values - values[commonest])
        columns.append(sparse.csc_array(tables[-1][codes.column(column)][:, None]))
    design = sparse.hstack(columns, format="csr")
    length = np.sqrt((design**2).sum(axis=1)[is_training].mean()) or 1.0
    return design / length, [table / length for table in tables]


def fit_smoothed(
    codes: Codes,
    inputs: dict[int, np.ndarray],
    column: int,
    graph: SiteGraph,
    weights: np.ndarray,
    objective: Objective,
    n_outputs: int,
    folds: list[np.ndarray],
) -> Smoothed:
    """Learn from the rows that have weight.

    `inputs` has each feature's values by code, and `column` the site codes in `graph`.
    """
    is_training = weights > 0
    design, tables = _design(codes, inputs, is_training)
    sites = codes.column(column).astype(int)
    neighbourhood = _Neighbourhood(graph, sites, is_training)
    to_sites = sparse.csr_array(
        (np.ones(len(sites)), (sites, np.arange(len(sites)))),
        (graph.n_sites + 1, len(sites)),
    )

    def parts(vector: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The constant, a row's own features' coefficients, and each site's effect."""
        shared, alone = vector[n_outputs:].reshape(2, -1, n_outputs)
        direct = OWN_SHARED * shared + OWN_ALONE * alone
        return vector[:n_outputs], direct, neighbourhood.means(design @ shared)

    def scores(vector: np.ndarray) -> np.ndarray:
        constant, direct, by_site = parts(vector)
        return constant + design @ direct + by_site[sites]

    def cost(vector: np.ndarray, row_weights: np.ndarray) -> tuple[float, np.ndarray]:
        """The penalised loss and its gradient."""
        loss, by_row = objective(scores(vector), row_weights)
        by_direct = design.T @ by_row
        by_shared = design.T @ neighbourhood.transposed(to_sites @ by_row)
        by_shared += OWN_SHARED * by_direct
        coefficients = vector[n_outputs:]
        by_coefficient = np.append(by_shared, OWN_ALONE * by_direct)
        by_coefficient += coefficients / PRIOR_VARIANCE
        penalty = coefficients @ coefficients / (2 * PRIOR_VARIANCE)
        return loss + penalty, np.append(by_row.sum(axis=0), by_coefficient)

    def fit(without: np.ndarray) -> np.ndarray:
        """The coefficients, learned without some rows."""
        row_weights = weights / weights[is_training].mean()
        row_weights[without] = 0
        start = np.zeros(n_outputs * (1 + 2 * len(inputs)))
        options = {"maxiter": N_ITERATIONS}
        return minimize(
            cost, start, (row_weights,), "L-BFGS-B", jac=True, options=options
        ).x

    constant, direct, by_site = parts(fit(np.empty(0, int)))
    columns = [*inputs, column]
    effects = [np.outer(row, table) for row, table in zip(direct, tables, strict=True)]
    effects.append(by_site.T.copy())
    for coded, effect in zip(columns, effects, strict=True):
        mean = effect[:, codes.column(coded)[is_training]].mean(axis=1)
        effect -= mean[:, None]
        constant = constant + mean
    held_out = [scores(fit(fold))[fold].T for fold in folds]
    return Smoothed(constant, columns, effects, held_out)
