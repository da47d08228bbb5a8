"""Pictures of what a model learned.

Each function takes a matplotlib ``ax`` and returns it.
"""

from ggspatial.plot.charts import (
    importances,
    learning_curve,
    ratios,
    variogram,
    waterfall,
)
from ggspatial.plot.effects import (
    average_effects,
    coefficients,
    effect_curve,
    feature_effect,
)
from ggspatial.plot.maps import location_effect, regions, residuals, support
from ggspatial.plot.steps import borders, jumps
from ggspatial.plot.time import backtest, price_index
from ggspatial.plot.trees import candidate_graph, partition, partition_grid, tree
from ggspatial.plot.web import interactive

__all__ = [
    "average_effects",
    "backtest",
    "borders",
    "candidate_graph",
    "coefficients",
    "effect_curve",
    "feature_effect",
    "importances",
    "interactive",
    "jumps",
    "learning_curve",
    "location_effect",
    "partition",
    "partition_grid",
    "price_index",
    "ratios",
    "regions",
    "residuals",
    "support",
    "tree",
    "variogram",
    "waterfall",
]
