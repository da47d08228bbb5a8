"""What a model learned, as tables and as polygons in the training CRS.

A layer with no geometry, such as a network, is laid out in a plane and its sites come back as points.
"""

from ggspatial.inspection.diagnostics import learning_curve, morans_i, residuals
from ggspatial.inspection.effects import borders, feature_effect, location_effect, regions
from ggspatial.inspection.explanations import comparables, explain, to_shap
from ggspatial.inspection.trees import candidate_graph, partition, splits

__all__ = [
    "borders",
    "candidate_graph",
    "comparables",
    "explain",
    "feature_effect",
    "learning_curve",
    "location_effect",
    "morans_i",
    "partition",
    "regions",
    "residuals",
    "splits",
    "to_shap",
]
