"""Spatial cross-validation, and the statistics that property assessors report."""

from ggspatial.validation.blocks import SpatialBlockCV
from ggspatial.validation.ratios import ratio_study

__all__ = ["SpatialBlockCV", "ratio_study"]
