"""Delaunay triangles of sites in a space's plane, and their Voronoi borders."""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import ConvexHull, Delaunay

from ggspatial.graphs.graph import merge_edges
from ggspatial.layers.space import EARTH_RADIUS, Space

HALF_GLOBE = 2 * EARTH_RADIUS  # in the plane, the radius of the nearer hemisphere
MAX_ARC = 10_000.0  # metres; a great circle is drawn in pieces no longer than this


def radius_of(points: np.ndarray) -> float:
    """How far the points reach from the plane's centre; 1 if they are all at it."""
    radius = float(np.abs(points).max())
    return radius if radius > 1e-6 else 1.0


class Mesh(NamedTuple):
    """A Delaunay triangulation of the sites."""

    # The sites, then any far points added to close the outermost cells.
    points: np.ndarray
    n_sites: int
    triangles: np.ndarray
    opposite: np.ndarray  # the triangle across from each corner, or -1

    def edges(self) -> np.ndarray:
        pairs = self.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
        are_sites = np.maximum(pairs[:, 0], pairs[:, 1]) < self.n_sites
        return merge_edges(pairs[are_sites])[0]

    def centroids(self, space: Space) -> np.ndarray:
        real = self.triangles[self.triangles.max(axis=1) < self.n_sites]
        return space.flatten(space.lift(self.points)[real].mean(axis=1))


def triangulate(space: Space, sites: np.ndarray, reach: float = 0.0) -> Mesh:
    """Cells are exact out to `reach` from the centre, and somewhat past the sites."""
    radius = max(radius_of(sites), reach)
    if space.on_globe and radius > HALF_GLOBE / 6 and len(sites) >= 4:
        # Nothing on a globe is far from a continent, so close the mesh round the back.
        hull = ConvexHull(space.lift(sites) / EARTH_RADIUS)
        corners = hull.points[hull.simplices]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        inward = (np.einsum("nk,nk->n", normals, hull.equations[:, :3]) < 0)[:, None]
        triangles, opposite = (
            np.where(inward, part[:, ::-1], part)
            for part in (hull.simplices, hull.neighbors)
        )
        return Mesh(sites, len(sites), triangles, opposite)
    angles = 0.1 + np.pi * np.arange(8) / 4
    points = np.vstack(
        [sites, 6 * radius * np.column_stack([np.cos(angles), np.sin(angles)])]
    )
    # Qhull drops points unless they are centred and scaled. Q5, beside SciPy's own
    # options, skips a last measure of rounding that changes no triangle.
    mesh = Delaunay(points / radius, qhull_options="Qbb Qc Qz Q12 Q5")
    return Mesh(points, len(sites), mesh.simplices, mesh.neighbors)


def edge_lengths(space: Space, sites: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The distance between the two sites of each edge."""
    vectors = space.lift(sites)
    return np.linalg.norm(vectors[edges[:, 0]] - vectors[edges[:, 1]], axis=1)


def _circumcentres(space: Space, mesh: Mesh) -> np.ndarray:
    """As lifted vectors. Triangles run anticlockwise."""
    a, b, c = space.lift(mesh.points)[mesh.triangles].transpose(1, 0, 2)
    u = b - a
    v = c - a
    if not space.on_globe:
        a, u, v = (np.pad(side, [(0, 0), (0, 1)]) for side in (a, u, v))
    normal = np.cross(u, v)
    uu, vv, nn = (np.einsum("nk,nk->n", side, side)[:, None] for side in (u, v, normal))
    centre = a + np.cross(uu * v - vv * u, normal) / (2 * np.maximum(nn, 1e-300))
    if not space.on_globe:
        return centre[:, :2]
    # A small triangle's normal is mostly rounding error, and a huge one's centre may
    # lie behind it.
    centre = np.where(np.minimum(uu, vv) > 1e6, normal, centre)
    return centre * (EARTH_RADIUS / np.linalg.norm(centre, axis=1, keepdims=True))


def arcs(space: Space, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The shortest lines between lifted points, as line strings in the plane."""
    n_pieces = np.ones(len(starts), int)
    if space.on_globe:
        n_pieces += (np.linalg.norm(ends - starts, axis=1) // MAX_ARC).astype(int)
    line = np.repeat(np.arange(len(starts)), n_pieces + 1)
    piece = np.arange(len(line)) - np.searchsorted(line, line)
    along = (piece / n_pieces[line])[:, None]
    points = space.flatten((1 - along) * starts[line] + along * ends[line])
    return (
        shapely.linestrings(points, indices=line) if len(line) else np.empty(0, object)
    )


def voronoi_borders(space: Space, mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of neighbouring sites, and the border between each pair.

    shapely's Voronoi cells are planar, and overlap on lattices; these lines meet
    exactly.
    """
    triangle, corner = np.nonzero(
        mesh.opposite > np.arange(len(mesh.triangles))[:, None]
    )
    pairs = mesh.triangles[triangle[:, None], (corner[:, None] + np.arange(1, 3)) % 3]
    real = pairs.max(axis=1) < mesh.n_sites
    centres = _circumcentres(space, mesh)
    return pairs[real], arcs(
        space, centres[triangle[real]], centres[mesh.opposite[triangle, corner][real]]
    )


def faces_of(lines: np.ndarray) -> np.ndarray:
    """The polygons into which the lines cut the plane."""
    together = shapely.geometrycollections(lines)
    # A union is surer, but in GEOS 3.13 it takes many minutes on a map of the globe.
    try:
        noded = shapely.node(together)
    except shapely.errors.GEOSException:
        noded = shapely.union_all([together])
    return shapely.get_parts(shapely.polygonize([noded]))
