"""The settings of one booster."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """First the estimators' parameters, and then what members differ in."""

    n_estimators: int = 5000
    learning_rate: float = 0.04
    max_leaves: int | None = 24
    max_depth: int | None = None
    min_samples_leaf: int = 2
    reg_lambda: float = 20.0
    gamma: float = 0.0
    subsample: float = 0.8
    max_features: float = 0.5

    symmetric: bool = False  # all the leaves of a level share one split
    # The rounds kept, over the rounds that were best on the held-out rows.
    overrun: float = 1.0
    # Grow independent trees on bootstrap samples; `max_features` then acts at each
    # node.
    bagged: bool = False
    # Candidates drawn for each tree from each layer:
    n_tessellations: int = 2
    n_arborescences: int = 2  # on each tessellation
    n_chains: int = 1  # along a direction, or by distance from a site
    axes: bool = False  # the layer's own x and y compete as features do
    neighbourhoods: float = 0.0  # the share drawn of the chains ordered by nearby means
    # How far spanning trees prefer edges between cells with like gradients.
    guidance: float = 0.0
