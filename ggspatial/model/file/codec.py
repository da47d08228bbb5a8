"""The format of a model file, record by record. docs/model-file.md describes it.

The names in this file *are* the format, whatever the classes and their attributes are
called. To rename an attribute, give its field here as `Renamed`. To change a field,
raise `VERSION` and add to `migrations.py`.

Each field declares its shape and bounds, as `entry_types.py` explains. What relates
several fields in other ways is left to `Fitted.check`.
"""

from ggspatial.boosting.losses import LINKS
from ggspatial.forest.codes import MAX_BINS, Binnings
from ggspatial.forest.forest import Cut, Forest
from ggspatial.graphs.graph import SiteGraph
from ggspatial.layers import Sites
from ggspatial.layers.cycle import NearestPhase
from ggspatial.layers.geography import Geography
from ggspatial.layers.manifold import NearestPoint
from ggspatial.layers.network import NodeIds
from ggspatial.layers.space import Space
from ggspatial.model.drift import DriftTerm
from ggspatial.model.file.entry_types import (
    FLAG,
    LABEL,
    NON_NEGATIVE,
    NUMBER,
    POSITIVE,
    SHARES,
    TEXT,
    Array,
    Bounds,
    Count,
    Geometries,
    Geometry,
    Index,
    ListOf,
    Maybe,
    Number,
    OneOf,
    Plain,
    Record,
    Renamed,
    Size,
    Sizes,
    Value,
    record_array,
)
from ggspatial.model.file.kriging_records import CORRELATION, FIELD
from ggspatial.model.file.sales_records import OWN_SALES
from ggspatial.model.fitted import Fitted, HeldOut
from ggspatial.model.own_rates import OwnRateTerm
from ggspatial.model.response import Response
from ggspatial.model.schema.clock import Clock
from ggspatial.model.schema.columns import Schema
from ggspatial.model.schema.features import Feature
from ggspatial.model.schema.identities import Identities
from ggspatial.model.terms import FieldTerm, ForestTerm, LookupTerm, TrendTerm
from ggspatial.model.uncertainty.calibration import (
    Calibration,
    CountingError,
    MeanError,
)
from ggspatial.model.uncertainty.counts import Dispersion
from ggspatial.model.uncertainty.footprint import Footprint
from ggspatial.model.uncertainty.growth import Growth
from ggspatial.model.uncertainty.outliers import Screening
from ggspatial.model.uncertainty.support import Axis, Support
from ggspatial.trend.drift import Drift
from ggspatial.trend.trend import N_HARMONICS, Residuals, Trend

VERSION = 4

# A column's values may be infinite, and so may a cut between them.
THRESHOLDS = Array("<f8", None, bounds=None, is_ascending=True)
LOCATOR = OneOf(
    Record(
        "Geography",
        Geography,
        column=LABEL,
        space=Record("Space", Space, crs_wkt=Maybe(TEXT), origin=Array("<f8")),
        sites=Array("<f8", "sites", 2),
        is_fill=Array("|b1", "sites"),
        patches=Geometries("patches"),
        patch_sites=Array("<i8", "patches", among="sites"),
        outline=Maybe(Geometry()),
        patches_are_area=FLAG,
        ids=Maybe(ListOf(TEXT, may_be_empty=False, is_distinct=True)),
        wander=Number(NON_NEGATIVE),
    ),
    Record(
        "NodeIds",
        NodeIds,
        column=Maybe(LABEL),
        ids=ListOf(TEXT, "sites", is_distinct=True),
        trained=Maybe(Array("|b1", "sites")),
    ),
    Record(
        "NearestPoint",
        NearestPoint,
        columns=ListOf(LABEL, "coordinates", may_be_empty=False),
        sites=Array("<f8", "sites", "coordinates"),
    ),
    Record(
        "NearestPhase",
        NearestPhase,
        column=LABEL,
        period=Plain(str, int, float),
        time_zone=Maybe(TEXT),
        phases=Array("<f8", "sites", bounds=SHARES),
    ),
)
GRAPH = Record(
    "SiteGraph",
    SiteGraph,
    n_sites=Count("sites"),
    edges=Array("<i4", "edges", 2, among="sites"),
    lengths=Array("<f4", "edges"),
    strengths=Maybe(Array("<f4", "edges")),
    coordinates=Maybe(Array("<f8", "sites", None)),
    cells=Value(),
)
SITES = Record(
    "Sites", Sites, name=TEXT, columns=ListOf(LABEL), graph=GRAPH, locate=LOCATOR
)
FEATURE = Record(
    "Feature",
    Feature,
    label=LABEL,
    kind=Plain(str, among=("number", "date", "category")),
    thresholds=THRESHOLDS,
    levels=ListOf(TEXT, is_distinct=True),
    n_bins=Plain(int, among=range(1, MAX_BINS + 1)),
    unknown_share=Maybe(Number(SHARES)),
    ordinary=Maybe(ListOf(Plain(int, float), 2)),
    time_zone=Maybe(TEXT),
)
CLOCK = Record(
    "Clock",
    Clock,
    column=Index("features"),
    is_date=FLAG,
    first=NUMBER,
    last=NUMBER,
    edges=Array("<f8", "periods + 1"),
    counts=Array("<i8", "periods", may_be_empty=False),
)


def _sizes_of(schema: Schema) -> Sizes:
    return {"columns": len(schema.n_codes), "axes": schema.site_positions.shape[1]}


SCHEMA = Record(
    "Schema",
    Schema,
    labels=ListOf(LABEL, is_distinct=True),
    features=ListOf(FEATURE, "features"),
    layers=ListOf(SITES),
    exposure=Maybe(LABEL),
    offset=Maybe(LABEL),
    fingerprints=Maybe(Array("<u4", "rows", may_be_empty=False)),
    clock=Maybe(CLOCK),
    groups=Maybe(LABEL),
    required_features=ListOf(Index("features")),
).with_sizes(_sizes_of)


def _forest(n_outputs: Size) -> Record:
    binnings = Record(
        "Binnings",
        Binnings,
        column=Array("<i4", "binnings"),
        n_cells=Array("<i4", "binnings"),
        table_start=Array("<i8", "binnings + 1"),
        tables=Array("<u2", None),
    )
    cut = Record(
        "Cut", Cut, node=Count(), vertex=Plain(int), parents=Array("<i4", None)
    )
    return Record(
        "Forest",
        Forest,
        n_outputs=Count(n_outputs),
        trees=record_array(
            start="<i8", stop="<i8", member="<i8", round="<i8", output="<i8"
        ),
        nodes=record_array(
            value="<f8", gain="<f8", bits="<i8", binning="<i4", left="<i4", cover="<i8"
        ),
        bits=Array("|u1", None),
        binnings=binnings,
        cuts=ListOf(cut),
    )


RESIDUALS = Record(
    "Residuals",
    Residuals,
    values=Array("<f4", "rows"),
    weights=Array("<f4", "rows", bounds=NON_NEGATIVE),
)
TREND = Record(
    "Trend",
    Trend,
    knots=Array("<f8", "knots", may_be_empty=False, is_ascending=True),
    levels=Array("<f8", "knots"),
    errors=Array("<f8", "knots"),
    error_basis=Maybe(Array("<f8", "knots", None)),
    slope=NUMBER,
    fading=Number(POSITIVE),
    drift=NUMBER,
    year=Number(POSITIVE),
    season=Array("<f8", 2 * N_HARMONICS),
    residuals=Maybe(RESIDUALS),
)
DRIFT = Record(
    "Drift",
    Drift,
    cells=Array("<u2", None, None),
    knots=Array("<f8", "knots of drift", is_ascending=True),
    levels=Array("<f8", "drifting cells", "knots of drift"),
    slopes=Array("<f8", "drifting cells"),
    fading=Number(POSITIVE),
)
TERM = OneOf(
    Record("ForestTerm", ForestTerm, forest=_forest("outputs")),
    Record(
        "FieldTerm", FieldTerm, fields=ListOf(FIELD, "outputs"), share=Number(SHARES)
    ),
    Record(
        "LookupTerm",
        LookupTerm,
        columns=Array("<i8", None, among="columns"),
        starts=Array("<i8", None),
        effects=Array("<f8", "outputs", None),
    ),
    Record("TrendTerm", TrendTerm, trend=TREND, column=Index("features")),
    Record(
        "DriftTerm",
        DriftTerm,
        drift=DRIFT,
        place=Index("columns"),
        column=Index("features"),
    ),
    Record(
        "OwnRateTerm",
        OwnRateTerm,
        place=Index("columns"),
        keys=Array("<i8", "own rates", may_be_empty=False),
        positions=Array("<f8", "own rates", None),
        tolerance=Number(NON_NEGATIVE),
        effects=Array("<f8", "own rates"),
        variances=Array("<f8", "own rates", bounds=NON_NEGATIVE),
    ),
)
GROWTH = Record(
    "Growth",
    Growth,
    same_place=Number(NON_NEGATIVE),
    ranges=Array("<f8", "ranges of growth", bounds=POSITIVE),
    horizon=Number(NON_NEGATIVE),
    passing=Renamed("decorrelation_time", Number(POSITIVE)),
    sizes=Array("<f8", "ranges of growth + 4", bounds=NON_NEGATIVE),
    gap_ranges=Array("<f8", "ranges of gaps", bounds=POSITIVE),
    gap_sizes=Array("<f8", "ranges of gaps", bounds=NON_NEGATIVE),
    usual=Number(POSITIVE),
    strength=Number(POSITIVE),
    n_places=Count(),
)
COUNTING_ERROR = Record(
    "CountingError", CountingError, pivot=Number(NON_NEGATIVE), is_of_counts=FLAG
)
DISPERSION = Record(
    "Dispersion",
    Dispersion,
    is_whole=FLAG,
    least=Plain(int, among=(0, 1)),
    floor=Number(NON_NEGATIVE),
    linear=Number(NON_NEGATIVE),
    quadratic=NUMBER,
    exponent=Number(Bounds(0, 3)),
    presence=Number(NON_NEGATIVE),
    presence_power=Number(SHARES),
    outliers=Number(SHARES),
    outlier_variance=Number(NON_NEGATIVE),
)
MEAN_ERROR = Record(
    "MeanError", MeanError, usual=Number(NON_NEGATIVE), growth=Number(NON_NEGATIVE)
)
CALIBRATION = Record(
    "Calibration",
    Calibration,
    spread=_forest(1),
    baseline=NUMBER,
    thresholds=THRESHOLDS,
    counting=Maybe(COUNTING_ERROR),
    scores=Array("<f8", None, may_be_empty=False),
    is_signed=FLAG,
    growth=Maybe(GROWTH),
    n_groups=Count(),
    is_non_negative=FLAG,
    is_of_whole_counts=FLAG,
    dispersion=Maybe(DISPERSION),
    mean_error=Maybe(MEAN_ERROR),
    smearing=Maybe(NUMBER),
)
FOOTPRINT = Record(
    "Footprint",
    Footprint,
    origin=Array("<f8", "axes"),
    places=Array("<f4", None, "axes"),
    first=Maybe(NUMBER),
    last=Maybe(NUMBER),
)
AXIS = Record(
    "Axis",
    Axis,
    column=Index("features"),
    weight=NUMBER,
    centre=NUMBER,
    spread=Number(Bounds(1e-50, POSITIVE.most)),
    levels=Array("<i8", None),
)
SUPPORT = Record(
    "Support",
    Support,
    footprint=FOOTPRINT,
    axes=ListOf(AXIS),
    reference=Array("<f4", "reference rows", None, may_be_empty=False),
    fingerprints=Maybe(Array("<u4", "reference rows")),
    unit=Number(POSITIVE),
    max_dissimilarity=NUMBER,
    max_distance=NUMBER,
    max_horizon=NUMBER,
)
RESPONSE = Record(
    "Response",
    Response,
    name=TEXT,
    link=Plain(str, among=LINKS),
    log_target=Renamed("is_logged", FLAG),
    classes=Value(),
    is_clipped=FLAG,
)
IDENTITIES = Record("Identities", Identities, of_rows=Array("<u8", "rows"))
HELD_OUT = Record(
    "HeldOut",
    HeldOut,
    raw=Array("<f8", "outputs", "rows", bounds=None),
    identities=Maybe(IDENTITIES),
    folds=Maybe(Array("<i4", "rows")),
    score=Maybe(Plain(int, float)),
    curves=ListOf(Array("<f8", None, bounds=None), may_be_empty=False),
    errors=Value(),
)
SCREENING = Record(
    "Screening",
    Screening,
    faults=Array("|u1", "rows"),
    is_final=FLAG,
    levels=Array("<f8", "bands", may_be_empty=False, is_ascending=True),
    widths=Array("<f8", "bands", bounds=POSITIVE),
)
FITTED = Record(
    "Fitted",
    Fitted,
    schema=SCHEMA,
    response=RESPONSE,
    baseline=Array("<f8", "outputs", may_be_empty=False),
    terms=ListOf(TERM, may_be_empty=False),
    held_out=HELD_OUT,
    calibration=Maybe(CALIBRATION),
    correlation=Maybe(CORRELATION),
    support=Maybe(SUPPORT),
    own_sales=Maybe(OWN_SALES),
    screening=Maybe(SCREENING),
    reading=Value(),
)
