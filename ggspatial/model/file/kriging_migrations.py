"""The kriged fields of older model files. `migrations.py` calls these."""

from dataclasses import dataclass

import numpy as np

from ggspatial.kriging.tiles import Shares, Tiles, positive_shares
from ggspatial.model.file.entry_types import Array, Entry, Get, record, records


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tessellations(Tiles):
    """Version 2's tiles: several divisions of the sites, whose scores are added."""

    tile_of_site: np.ndarray  # (divisions, site codes)

    def in_place(
        self, coordinates: np.ndarray, sites: np.ndarray, windows: np.ndarray
    ) -> Shares:
        tiles = self.tile_of_site[:, sites].T
        return positive_shares(tiles, np.ones(tiles.shape))


def field_from_2(field: Entry, get: Get) -> None:
    """Its one formula is four components, none of which has time."""
    covariance = field["covariance"]["fields"]
    variances, ranges = (
        Array("<f8").read(covariance.pop(name), get).tolist()
        for name in ("variances", "ranges")
    )
    short, long, nearby = ranges
    shapes: list[Entry] = [
        {"range": short, "is_smooth": False, "is_of_features": False},
        {"range": long, "is_smooth": False, "is_of_features": False},
        {"range": None, "is_smooth": False, "is_of_features": True},
        {"range": nearby, "is_smooth": True, "is_of_features": True},
    ]
    covariance["components"] = [
        record("Component", variance=variance, duration=None, **shape)
        for variance, shape in zip(variances, shapes, strict=True)
    ]
    cells = record(
        "Tessellations",
        cell_of_site=field.pop("cell_of_site"),
        weights=field.pop("weights"),
    )
    kriging = record("Kriging", covariance=field.pop("covariance"), cells=cells)
    field["krigings"] = [kriging]


def _level_alone(variance: float) -> Entry:
    root = np.sqrt([[variance]]).astype(np.float32)
    return record("Coefficients", columns=[], bases=[], root=root)


def _component_from_3(fields: Entry) -> None:
    """Version 3 had a field for each kind of factor."""
    fields["factors"] = factors = []
    range_ = fields.pop("range")
    if fields.pop("is_smooth"):
        factors.append(record("SquaredExponential", range=range_))
    elif range_ is not None:
        factors.append(record("Matern", range=range_, smoothness=0.5))
    if (range_ := fields.pop("duration")) is not None:
        factors.append(record("Temporal", range=range_))
    if fields.pop("is_of_features"):
        factors.append(record("FeatureKernel"))


def _tessellations_from_3(fields: Entry, field: Entry, get: Get) -> None:
    """Each division had a weight for every row, which was 0 if it left the row out."""
    cells = Array("<u4").read(fields.pop("cell_of_site"), get)
    weights = Array("<f4").read(fields["weights"], get)
    sites = Array("<u4").read(field["sites"], get)
    n_dimensions = len(Array("<f8").read(field["metric"], get))
    keys = cells + (np.arange(len(cells))[:, None] << 32)
    distinct, tiles = np.unique(keys, return_inverse=True)
    divisions, rows = np.nonzero(weights)
    of_member = tiles[divisions, sites[rows]]
    order = np.argsort(of_member, kind="stable")
    fields |= {
        "edges": np.array([0.0, 1.0]),
        "window_of_cell": np.zeros(len(distinct), np.int64),
        "centres": np.zeros((len(distinct), n_dimensions)),
        "start": np.searchsorted(of_member[order], np.arange(len(distinct) + 1)),
        "rows": rows[order].astype(np.uint32),
        "weights": weights[divisions, rows][order],
        "tile_of_site": tiles,
    }


def kriging_from_3(fitted: Entry, get: Get) -> None:
    """Version 3 kept no covariance of coefficients. Its noises give the level's."""
    n_outputs = len(Array("<f8").read(fitted["fields"]["baseline"], get))
    for covariance in records(fitted, "Covariance"):
        for component in covariance["components"]:
            _component_from_3(component["fields"])
        covariance["relevance"] = record(
            "Relevance",
            weights=covariance.pop("column_weights"),
            is_category=covariance.pop("is_category"),
        )
    for term in records(fitted, "FieldTerm"):
        for field in records(term, "Field"):
            noises = field["noises"] and Array("<f4").read(field["noises"], get)
            variance = 0.0 if noises is None else 1 / np.sum(1 / noises)
            field["coefficients"] = _level_alone(variance)
            field["scale"] = field["unit"] / (term["share"] or 1)
            for tiles in records(field, "Tessellations"):
                _tessellations_from_3(tiles, field, get)
    for correlation in records(fitted, "Correlation"):
        overall = correlation.pop("overall")
        correlation |= {
            "is_relative": True,
            "field_weight": 1.0,
            "coefficients": [_level_alone(overall) for _ in range(n_outputs)],
            "gap_slope": 0.0,
            "usual_distance": 0.0,
        }
