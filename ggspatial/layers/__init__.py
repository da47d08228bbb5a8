"""Layers turn known structure into a graph of sites, and find each row's site."""

from ggspatial.graphs.graph import SiteGraph
from ggspatial.layers.base import Layer, Sites
from ggspatial.layers.contiguity import Contiguity
from ggspatial.layers.cycle import Cycle
from ggspatial.layers.manifold import Manifold
from ggspatial.layers.network import Network
from ggspatial.layers.tessellation import Tessellation

__all__ = [
    "Contiguity",
    "Cycle",
    "Layer",
    "Manifold",
    "Network",
    "SiteGraph",
    "Sites",
    "Tessellation",
]
