"""The commands' options. Each field is one option, or one flag."""

# ruff: noqa: RUF009 (`option`, `flag` and `required` only wrap `dataclasses.field`)

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from ggspatial.cli.spreading import flag, option, required

PropertyType = Literal[
    "residential",
    "newer_residential",
    "other_residential",
    "income",
    "large_market_income",
    "land",
]
Loss = Literal[
    "squared_error",
    "absolute_error",
    "huber",
    "quantile",
    "poisson",
    "gamma",
    "tweedie",
]
Names = list[str] | None
Threads = Annotated[
    int | None, Option(help="Threads to use. By default every core.", min=1)
]


@dataclass(frozen=True)
class Reading:
    """How a table is read."""

    x: str | None = option("The column of longitudes or eastings.")
    y: str | None = option("The column of latitudes or northings.")
    wkt: str | None = option("The column of geometry as WKT.")
    crs: str | None = option("The CRS of the coordinates, such as EPSG:2926.")
    layer: str | None = option("The layer or sheet, if the file has several.")
    encoding: str | None = option(
        "The text encoding, such as cp1252. By default UTF-8."
    )
    decimal: Literal["point", "comma"] | None = option(
        "The decimal mark, if 1.234 is ambiguous."
    )
    date_order: Literal["dmy", "mdy"] | None = option(
        "The order in dates like 01/02/2024."
    )
    nodata: list[float] | None = option("A number that means missing. May be repeated.")
    raster: Names = option(
        "A raster of features, as FILE or NAME=FILE. May be repeated."
    )


# The fields of `Reading` that say where a table's rows are, and how it is written.
OF_PLACES = ("x", "y", "wkt", "crs")
OF_TABLES = (*OF_PLACES, "layer", "encoding", "decimal", "date_order")


@dataclass(frozen=True)
class Training:
    """What is fitted, and how."""

    target: str = required("The column to predict.")
    log: bool = flag("Fit on the target's logarithm, as suits prices.")
    classify: bool = flag("The target holds classes.")
    use: Names = option("Use only these columns (separate them with commas).")
    drop: Names = option("Leave these columns out.")
    categorical: Names = option("Treat these columns as categories.")
    date: str | None = option("The time column. By default the only date column.")
    no_trend: bool = flag("Fit no trend over time.")
    group: str | None = option(
        "The column, such as a station, whose rows stay together."
    )
    boundary: Path | None = option("Polygons of the land; neighbours stay inside them.")
    boundary_layer: str | None = option(
        "The boundary's layer, if its file has several."
    )
    regions: Path | None = option(
        "Polygons such as school districts, as a further layer."
    )
    regions_layer: str | None = option("The regions' layer, if their file has several.")
    no_kriging: bool = flag("Fit the trees alone.")
    loss: Loss | None = option("By default squared_error; poisson with --exposure.")
    exposure: str | None = option(
        "The column, such as people, that a count is a rate of."
    )
    quantile: float | None = option("The quantile of --loss quantile. By default 0.5.")
    increasing: Names = option("Predictions may not fall as these columns rise.")
    decreasing: Names = option("Predictions may not rise as these columns rise.")
    members: int | None = option("Boosters in the committee; 1 is quickest.", min=1)
    vertical_equity: bool = flag("Value cheap and dear rows alike. It needs --log.")
    no_screening: bool = flag("Give weight even to non-market prices.")
    trust: Names = option("Keep these columns, though the target follows from them.")
    skip_incomplete: bool = flag(
        "Leave out, and list, rows with no usable target or place."
    )
    seed: int = option("The random seed.", default=0)
    threads: Threads = None


@dataclass(frozen=True)
class Folding:
    """How `evaluate` holds rows out."""

    folds: Literal["random", "block", "time", "group"] = option(
        "How rows are held out.", default="random"
    )
    n_folds: int = option("The number of folds.", default=5, min=2)
    block_size: float | None = option("The side of a block, in metres.")
    buffer: float = option(
        "Metres left between training rows and a block.", default=0.0
    )


@dataclass(frozen=True)
class Using:
    """How a saved model is used."""

    as_of: str | None = option("Value every row at this date, such as 2025-01-01.")
    threads: Threads = None


@dataclass(frozen=True)
class Results:
    """What `predict` adds."""

    interval: float | None = option("Add bounds with this coverage, such as 0.9.")
    above: float | None = option("Add the probability of a value above this one.")
    of: Literal["response", "mean"] | None = option(
        "What the bounds and the chance are of. By default a new response; "
        "on a map of a rate, the mean."
    )
    rate: bool = flag("Give each row's underlying rate, and not its count.")
    support: bool = flag("Add how far each row is from the training data.")
    contributions: bool = flag("Add each column's Shapley value.")
    money: bool = flag("Give the contributions in the target's units.")
    reference: str | None = option(
        "Give contributions against this date, or this file of one row."
    )


@dataclass(frozen=True)
class Gridding:
    """The cells of a raster."""

    resolution: float | None = option(
        "The side of a grid's cells, in the units of the model's CRS."
    )
    constant: Names = option(
        "For a grid, a column that is the same everywhere, as NAME=VALUE."
    )


@dataclass(frozen=True)
class Totalling:
    """What `totals` adds up."""

    by: str | None = option("A column, or a file of polygons. By default one total.")
    by_layer: str | None = option("The polygons' layer, if their file has several.")
    statistic: Literal["sum", "mean", "share"] | None = option(
        "By default the sum; with --above, the share."
    )
    above: float | None = option("Give the share of the rows above this value.")
    weights: str | None = option("The column of weights, such as areas.")
    skip_incomplete: bool = flag("Leave out rows that cannot be scored.")
    per: str | None = option(
        "For a grid's sum, the area that a prediction is for: ha, 0.25m2."
    )
    min_covered: float | None = option(
        "The share of a polygon that a grid must cover. By default 0.99.", min=0, max=1
    )
    interval: float = option("The coverage of the bounds.", default=0.9)


@dataclass(frozen=True)
class Asking:
    """Which effects are wanted. By default, the average of each feature."""

    curve: str | None = option("Give this feature's effect along its range.")
    map_: Names = option("Give this feature's effect in each place. May be repeated.")
    money: bool = flag("Map the effect on a typical home, in money.")
    coverage: float = option("The intervals' coverage.", default=0.9)
    class_: str | None = option("The class, if there are more than two.")


@dataclass(frozen=True)
class Drawing:
    """What a map is of, and how it is drawn."""

    show: Literal["regions", "effect", "borders"] | None = option(
        "Regions (the default), every site's effect, or tested borders."
    )
    points: bool = flag("Draw the rows on a picture.")
    basemap: bool = flag("Draw a picture on a street map, from the network.")
    resolution: float | None = option(
        "The side of a GeoTIFF's cells, in the units of the model's CRS."
    )
    label: str | None = option("The column that names each row on a web page.")


@dataclass(frozen=True)
class Dividing:
    """What a map or a report shows."""

    n_regions: int | None = option(
        "The number of regions. By default as many as the data support.", min=1
    )
    compactness: float = option(
        "From 0, ribbons of one effect, to 1, blocks.", default=0.5, min=0, max=1
    )
    class_: str | None = option("The class to map, for a classifier.")
    include: Names = option(
        "What a page may give away, separated by commas: the rows' ids, "
        "what was observed in each, and the model's training places "
        "(ids,observed,places). By default none."
    )


@dataclass(frozen=True)
class Bordering:
    """Which borders a map shows."""

    across: str | None = option(
        "Given borders to measure: a file of polygons or lines, or a column."
    )
    across_layer: str | None = option("Their layer, if the file has several.")
    target: str | None = option(
        "For borders, the observed column. By default the model's."
    )


@dataclass(frozen=True)
class Titling:
    """What a page says that its numbers are."""

    title: str | None = option("The title of a page.")
    unit: str | None = option("The unit of the target on a page, such as USD.")


@dataclass(frozen=True)
class Comparing:
    """Which sales are comparable."""

    sales: Path = required("The sales, with their prices.")
    sales_layer: str | None = option(
        "The sales' layer or sheet, if their file has several."
    )
    n: int = option("The comparables of each row.", default=5, short="-n", min=1)
    max_distance: float | None = option("Only sales within so many metres.", min=0)
    max_age: float | None = option(
        "Only sales in so many days up to the row's date.", min=0
    )
    own_sales: Literal["drop", "apart", "keep"] = option(
        "Leave a row's own sales out, list them apart, or keep them.", default="drop"
    )
    match: Names = option("Columns in which a sale must equal the row.")
    max_adjustment: float | None = option(
        "The largest gross adjustment, such as 0.25.", min=0
    )
    schedule: Path | None = option(
        "Your own adjustments: a table of feature, value and amount."
    )


@dataclass(frozen=True)
class Rolling:
    """What a roll is made from."""

    sales: Path | None = option(
        "The training sales, to check that they match these parcels."
    )
    sales_layer: str | None = option(
        "The sales' layer or sheet, if their file has several."
    )
    previous: Path | None = option("Last year's roll, or an earlier model.")
    previous_as_of: str | None = option(
        "The date for that model. By default a year before --as-of."
    )
    land: str | None = option(
        "A model of empty lots' prices, or a column of land values."
    )
    building: str | None = option("A column of building costs, in place of --land.")


@dataclass(frozen=True)
class Studying:
    """What the report's ratio study is of."""

    previous_as_of: str | None = option("The date at which a --previous model values.")
    as_of: str | None = option("Study the roll at this date, such as 2025-01-01.")
    previous: Path | None = option("Last year's roll, or last year's model.")
    cod_range: tuple[float, float] | None = option(
        "The least and most COD that pass, in place of the type's."
    )
    property_type: PropertyType | None = option(
        "It sets the standard's range for the COD. By default residential."
    )
    threads: Threads = None
    land: str | None = option("A model of empty lots, or a column of land values.")
    building: str | None = option("A column of depreciated building costs.")


@dataclass(frozen=True)
class Assessing:
    """Which values are studied, and by what standard."""

    values: str = required("The column of assessed values.")
    as_of: str | None = option("The date of the values, such as 2025-01-01.")
    date: str | None = option("The column of the dates of sale, if there are several.")
    level: float = option("The legal share of market value, such as 0.35.", default=1.0)
    model: Path | None = option("A model whose roll is studied beside the values.")
    property_type: PropertyType = option(
        "It sets the standard's range for the COD.", default="residential"
    )
    cod_range: tuple[float, float] | None = option(
        "The least and most COD that pass, in place of the type's."
    )


@dataclass(frozen=True)
class Grouping:
    """The regions of a table."""

    by: list[str] | None = option(
        "Columns, separated by commas, or a file of polygons."
    )
    by_layer: str | None = option("The polygons' layer, if their file has several.")
    by_name: str | None = option(
        "The polygons' column of names. By default the first unique one."
    )


@dataclass(frozen=True)
class Indexing:
    """How an index is published."""

    base: str | None = option(
        "Where the index is 100, such as 2020, 2020Q1 or 2020-06."
    )
    previous: Path | None = option(
        "The last published table, to show how far it is revised."
    )
    chain: bool = flag("Keep the values of --previous, and link new ones on.")
    ahead: int = option("Periods to forecast after the last sale.", default=0, min=0)


@dataclass(frozen=True)
class Judging:
    """How forecasts are judged."""

    period: Literal["month", "quarter", "year"] | None = option(
        "The length of a period. By default a quarter."
    )
    interval: float = option(
        "The coverage of the intervals that are tested.", default=0.9
    )
    chart: Path | None = option("Also draw the table, into .png, .pdf or .svg.")


def listed(texts: Names) -> list[str]:
    """The names in an option that may be repeated, and may hold commas."""
    return [name.strip() for text in texts or [] for name in text.split(",")]
