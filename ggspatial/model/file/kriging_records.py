"""The records of a kriged field. They are part of the format, as `codec.py` is."""

from ggspatial.kriging.coefficients import Coefficients
from ggspatial.kriging.covariance import (
    LARGEST,
    MAX_RELEVANCE,
    SMALLEST,
    Component,
    Covariance,
)
from ggspatial.kriging.factors import (
    MATERN_POLYNOMIALS,
    FeatureKernel,
    Linear,
    Matern,
    SameLabel,
    SquaredExponential,
    Temporal,
)
from ggspatial.kriging.field import Curve, Field, Kriging, Timeline
from ggspatial.kriging.points import Relevance
from ggspatial.kriging.tiles import Tiles
from ggspatial.model.file.entry_types import (
    FLAG,
    NON_NEGATIVE,
    NUMBER,
    POSITIVE,
    SHARES,
    Array,
    Bounds,
    Index,
    ListOf,
    Maybe,
    Number,
    OneOf,
    Plain,
    Record,
    Renamed,
)
from ggspatial.model.file.kriging_migrations import Tessellations
from ggspatial.model.uncertainty.correlation import Correlation

RANGE = Number(Bounds(SMALLEST, LARGEST))
SCALED = Bounds(-LARGEST, LARGEST)
SMOOTHNESS = Plain(float, among=MATERN_POLYNOMIALS)
FACTOR = OneOf(
    Record("Matern", Matern, range=RANGE, smoothness=SMOOTHNESS),
    Record("SquaredExponential", SquaredExponential, range=RANGE),
    Record("Temporal", Temporal, range=RANGE),
    Record("FeatureKernel", FeatureKernel),
    Record("Linear", Linear, input=Index("curves")),
    Record("SameLabel", SameLabel, input=Index("curves")),
)
COMPONENT = Record(
    "Component",
    Component,
    variance=Number(Bounds(0, LARGEST)),
    factors=ListOf(FACTOR, may_be_empty=False),
)
RELEVANCE = Record(
    "Relevance",
    Relevance,
    weights=Array("<f8", "curves", bounds=Bounds(0, MAX_RELEVANCE)),
    is_category=Array("|b1", "curves"),
)
TILES: dict[str, Array | Renamed] = {
    "edges": Array("<f8", None),
    "window_of_cell": Renamed(
        "window_of_tile", Array("<i8", "tiles", may_be_empty=False)
    ),
    "centres": Array("<f8", "tiles", "dimensions", bounds=SCALED),
    "start": Array("<i8", "tiles + 1", is_ascending=True),
    "rows": Array("<u4", "members", among="kriged rows"),
    "weights": Array("<f4", "members"),
}
TILE_OF_SITE = Array("<i8", None, "site codes", among="tiles", may_be_empty=False)
TILING = OneOf(
    Record("OverlappingCells", Tiles, **TILES),
    Record("Tessellations", Tessellations, **TILES, tile_of_site=TILE_OF_SITE),
)
COVARIANCE = Record(
    "Covariance", Covariance, components=ListOf(COMPONENT), relevance=RELEVANCE
)
KRIGING = Record(
    "Kriging", Kriging, covariance=COVARIANCE, cells=Renamed("tiles", TILING)
)
CURVE = Record(
    "Curve",
    Curve,
    column=Index("columns"),
    values=Array("<f8", "codes", bounds=SCALED),
    effects=Array("<f8", "codes"),
)
TIMELINE = Record(
    "Timeline", Timeline, column=Index("columns"), first=NUMBER, span=Number(POSITIVE)
)
SINGLE = Bounds(-1e6, 1e6)  # products of these stay within single precision
COEFFICIENTS = Record(
    "Coefficients",
    Coefficients,
    columns=ListOf(Index("columns")),
    bases=ListOf(Array("<f4", None, None, bounds=SINGLE, may_be_empty=False)),
    root=Array("<f4", None, None, bounds=SINGLE),
)
FIELD = Record(
    "Field",
    Field,
    curves=ListOf(CURVE, "curves"),
    place=Index("columns"),
    origin=Array("<f8", "axes"),
    metric=Renamed("anisotropy", Array("<f8", "dimensions", "dimensions")),
    detours=Array("<f4", "site codes", None),
    timeline=Maybe(TIMELINE),
    codes=Array("<u2", "curves", "kriged rows"),
    sites=Array("<u4", "kriged rows", among="site codes", may_be_empty=False),
    positions=Array("<f4", "kriged rows", "axes"),
    row_times=Maybe(Array("<f8", "kriged rows", bounds=SCALED)),
    noises=Maybe(Array("<f4", "kriged rows", bounds=POSITIVE)),
    unit=NUMBER,
    scale=NUMBER,
    coefficients=COEFFICIENTS,
    krigings=ListOf(KRIGING, may_be_empty=False),
)
INFLATED_SHARES = Bounds(0, 100)  # those of a small table may pass 1
CORRELATION = Record(
    "Correlation",
    Correlation,
    ranges=Array("<f8", "regional ranges", bounds=POSITIVE),
    is_relative=FLAG,
    field_weight=Number(INFLATED_SHARES),
    coefficients=ListOf(COEFFICIENTS, "outputs"),
    regional=Array("<f8", "regional ranges", bounds=INFLATED_SHARES),
    drift=Array("<f8", "regional ranges", bounds=SHARES),
    horizon=Number(POSITIVE),
    gap_slope=Number(NON_NEGATIVE),
    usual_distance=Number(NON_NEGATIVE),
)
