"""What a model learned, as tables and as polygons in the training CRS.

A layer with no geometry, such as a network, is laid out in a plane and its sites come
back as points.
"""

from ggspatial.inspection.applicability import support
from ggspatial.inspection.assessed_values import study_values
from ggspatial.inspection.autocorrelation import morans_i
from ggspatial.inspection.diagnostics import learning_curve, residuals
from ggspatial.inspection.effects import location_effect
from ggspatial.inspection.explanations import explain, to_shap
from ggspatial.inspection.feature_effects import average_effects, effect_curve
from ggspatial.inspection.given_borders import jumps
from ggspatial.inspection.indices.tables import price_index
from ggspatial.inspection.learned_borders import borders
from ggspatial.inspection.submarkets import regions
from ggspatial.inspection.sums import totals
from ggspatial.inspection.trees import candidate_graph, partition, splits
from ggspatial.inspection.valuation.comparison import comparables
from ggspatial.inspection.valuation.rolls import roll
from ggspatial.inspection.valuation.screening import screen
from ggspatial.inspection.variograms import variogram
from ggspatial.inspection.varying_effects import coefficients, feature_effect

__all__ = [
    "average_effects",
    "borders",
    "candidate_graph",
    "coefficients",
    "comparables",
    "effect_curve",
    "explain",
    "feature_effect",
    "jumps",
    "learning_curve",
    "location_effect",
    "morans_i",
    "partition",
    "price_index",
    "regions",
    "residuals",
    "roll",
    "screen",
    "splits",
    "study_values",
    "support",
    "to_shap",
    "totals",
    "variogram",
]
