"""The algebra of splines, against dense matrices."""

import numpy as np
from scipy.stats import multivariate_normal

from ggspatial.inference import additive
from ggspatial.inference.priors import VARIANCES, Likelihood, absorb
from ggspatial.inference.regression import Problem, regress, sets_of
from ggspatial.inference.splines import Spline, line_knots


def test_sums_by_patches_equal_those_of_the_whole_map(rng, monkeypatch):
    positions = rng.normal(size=(60, 2))
    place = np.append(np.arange(60), rng.integers(20, size=50))
    y = positions[place, 0] + rng.normal(size=110)
    problem = Problem(
        positions=positions,
        sets=sets_of(positions),
        place=place,
        columns=rng.normal(size=(110, 2)),
        offsets=np.zeros(110),
        start=np.zeros(110),
        linearise=lambda _: (y, np.linspace(1, 2, 110)),
        has_link=False,
    )
    fit = regress(problem, np.zeros(60, int))
    vars(fit)["local_variances"] = np.ones(60)
    spline = Spline(positions[:5], positions[place])
    smooth = additive.Smooth(spline, positions[place], rng.normal(size=110))
    design = additive.Design(problem.columns, [smooth], fit.values)
    monkeypatch.setattr(additive, "BLOCK_ROWS", 16)
    found = additive.fit_additive(fit, design, np.arange(110)).sums.products
    whitened = fit.precision.whiten(design.rows(np.arange(110)))
    np.testing.assert_allclose(found, whitened.T @ whitened, atol=1e-8)


def test_the_bayes_factor_is_that_of_the_dense_likelihood(rng):
    x, other, noise = rng.normal(size=(3, 40))
    y = np.sin(2 * x) + other + noise
    spline = Spline(line_knots(x, 6), x[:, None])
    basis = spline.basis(x[:, None])
    columns = np.column_stack([other, basis, y])
    products = absorb(columns.T @ columns, slice(1), np.array([[2.0]]))
    flat = np.eye(40) + 4 * np.outer(other, other)

    def profiled(covariance):
        scale = y @ np.linalg.solve(covariance, y) / 40
        return multivariate_normal(cov=scale * covariance).logpdf(y)

    ratios = [
        np.exp(profiled(flat + variance * basis @ kernel @ basis.T) - profiled(flat))
        for kernel in spline.covariances
        for variance in VARIANCES
    ]
    found = Likelihood(spline, products, 40, 1.0).log_bayes_factor
    np.testing.assert_allclose(found, np.log(np.mean(ratios)), rtol=1e-5)
