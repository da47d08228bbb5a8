"""Options that several commands share. Each field is one option, or one flag."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from ggspatial.cli.guarding import guard_output
from ggspatial.cli.page_options import PropertyType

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

    x: Annotated[
        str | None, Option("--x", help="The column of longitudes or eastings.")
    ] = None
    y: Annotated[
        str | None, Option("--y", help="The column of latitudes or northings.")
    ] = None
    wkt: Annotated[str | None, Option(help="The column of geometry as WKT.")] = None
    crs: Annotated[
        str | None, Option(help="The CRS of the coordinates, such as EPSG:2926.")
    ] = None
    layer: Annotated[
        str | None, Option(help="The layer or sheet, if the file has several.")
    ] = None
    encoding: Annotated[
        str | None, Option(help="The text encoding, such as cp1252. By default UTF-8.")
    ] = None
    decimal: Annotated[
        Literal["point", "comma"] | None,
        Option(help="The decimal mark, if 1.234 is ambiguous."),
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Option(help="The order in dates like 01/02/2024.")
    ] = None
    nodata: Annotated[
        list[float] | None, Option(help="A number that means missing. May be repeated.")
    ] = None
    raster: Annotated[
        Names,
        Option(help="A raster of features, as FILE or NAME=FILE. May be repeated."),
    ] = None


@dataclass(frozen=True)
class Training:
    """What is fitted, and how."""

    target: Annotated[str, Option(help="The column to predict.")]
    log: Annotated[
        bool, Option("--log", help="Fit on the target's logarithm, as suits prices.")
    ] = False
    classify: Annotated[
        bool, Option("--classify", help="The target holds classes.")
    ] = False
    use: Annotated[
        Names, Option(help="Use only these columns (separate them with commas).")
    ] = None
    drop: Annotated[Names, Option(help="Leave these columns out.")] = None
    categorical: Annotated[Names, Option(help="Treat these columns as categories.")] = (
        None
    )
    date: Annotated[
        str | None, Option(help="The time column. By default the only date column.")
    ] = None
    no_trend: Annotated[bool, Option("--no-trend", help="Fit no trend over time.")] = (
        False
    )
    group: Annotated[
        str | None,
        Option(help="The column, such as a station, whose rows stay together."),
    ] = None
    boundary: Annotated[
        Path | None, Option(help="Polygons of the land; neighbours stay inside them.")
    ] = None
    boundary_layer: Annotated[
        str | None, Option(help="The boundary's layer, if its file has several.")
    ] = None
    regions: Annotated[
        Path | None,
        Option(help="Polygons such as school districts, as a further layer."),
    ] = None
    regions_layer: Annotated[
        str | None, Option(help="The regions' layer, if their file has several.")
    ] = None
    no_kriging: Annotated[bool, Option("--no-kriging", help="Fit the trees alone.")] = (
        False
    )
    loss: Annotated[
        Loss | None, Option(help="By default squared_error; poisson with --exposure.")
    ] = None
    exposure: Annotated[
        str | None,
        Option(help="The column, such as people, that a count is a rate of."),
    ] = None
    quantile: Annotated[
        float | None, Option(help="The quantile of --loss quantile. By default 0.5.")
    ] = None
    increasing: Annotated[
        Names, Option(help="Predictions may not fall as these columns rise.")
    ] = None
    decreasing: Annotated[
        Names, Option(help="Predictions may not rise as these columns rise.")
    ] = None
    members: Annotated[
        int | None, Option(help="Boosters in the committee; 1 is quickest.", min=1)
    ] = None
    vertical_equity: Annotated[
        bool,
        Option(
            "--vertical-equity", help="Value cheap and dear rows alike. It needs --log."
        ),
    ] = False
    no_screening: Annotated[
        bool,
        Option("--no-screening", help="Give weight even to non-market prices."),
    ] = False
    trust: Annotated[
        Names, Option(help="Keep these columns, though the target follows from them.")
    ] = None
    skip_incomplete: Annotated[
        bool,
        Option(
            "--skip-incomplete",
            help="Leave out, and list, rows with no usable target or place.",
        ),
    ] = False
    seed: Annotated[int, Option(help="The random seed.")] = 0
    threads: Threads = None


@dataclass(frozen=True)
class Folding:
    """How `evaluate` holds rows out."""

    folds: Annotated[
        Literal["random", "block", "time", "group"],
        Option(help="How rows are held out."),
    ] = "random"
    n_folds: Annotated[int, Option(help="The number of folds.", min=2)] = 5
    block_size: Annotated[
        float | None, Option(help="The side of a block, in metres.")
    ] = None
    buffer: Annotated[
        float, Option(help="Metres left between training rows and a block.")
    ] = 0.0


@dataclass(frozen=True)
class Using:
    """How a saved model is used."""

    as_of: Annotated[
        str | None, Option(help="Value every row at this date, such as 2025-01-01.")
    ] = None
    threads: Threads = None


@dataclass(frozen=True)
class Results:
    """What `predict` adds."""

    interval: Annotated[
        float | None, Option(help="Add bounds with this coverage, such as 0.9.")
    ] = None
    above: Annotated[
        float | None, Option(help="Add the probability of a value above this one.")
    ] = None
    of: Annotated[
        Literal["response", "mean"] | None,
        Option(
            help="What the bounds and the chance are of. By default a new response; "
            "on a map of a rate, the mean."
        ),
    ] = None
    rate: Annotated[
        bool,
        Option("--rate", help="Give each row's underlying rate, and not its count."),
    ] = False
    support: Annotated[
        bool,
        Option("--support", help="Add how far each row is from the training data."),
    ] = False
    contributions: Annotated[
        bool, Option("--contributions", help="Add each column's Shapley value.")
    ] = False
    money: Annotated[
        bool, Option("--money", help="Give the contributions in the target's units.")
    ] = False
    reference: Annotated[
        str | None,
        Option(help="Give contributions against this date, or this file of one row."),
    ] = None


@dataclass(frozen=True)
class Gridding:
    """The cells of a raster."""

    resolution: Annotated[
        float | None,
        Option(help="The side of a grid's cells, in the units of the model's CRS."),
    ] = None
    constant: Annotated[
        Names,
        Option(help="For a grid, a column that is the same everywhere, as NAME=VALUE."),
    ] = None


@dataclass(frozen=True)
class Totalling:
    """What `totals` adds up."""

    by: Annotated[
        str | None,
        Option(help="A column, or a file of polygons. By default one total."),
    ] = None
    by_layer: Annotated[
        str | None, Option(help="The polygons' layer, if their file has several.")
    ] = None
    statistic: Annotated[
        Literal["sum", "mean", "share"] | None,
        Option(help="By default the sum; with --above, the share."),
    ] = None
    above: Annotated[
        float | None, Option(help="Give the share of the rows above this value.")
    ] = None
    weights: Annotated[
        str | None, Option(help="The column of weights, such as areas.")
    ] = None
    skip_incomplete: Annotated[
        bool,
        Option("--skip-incomplete", help="Leave out rows that cannot be scored."),
    ] = False
    per: Annotated[
        str | None,
        Option(help="For a grid's sum, the area that a prediction is for: ha, 0.25m2."),
    ] = None
    min_covered: Annotated[
        float | None,
        Option(
            help="The share of a polygon that a grid must cover. By default 0.99.",
            min=0,
            max=1,
        ),
    ] = None
    interval: Annotated[float, Option(help="The coverage of the bounds.")] = 0.9


@dataclass(frozen=True)
class Dividing:
    """What a map or a report shows."""

    n_regions: Annotated[
        int | None,
        Option(
            help="The number of regions. By default as many as the data support.", min=1
        ),
    ] = None
    compactness: Annotated[
        float, Option(help="From 0, ribbons of one effect, to 1, blocks.", min=0, max=1)
    ] = 0.5
    class_: Annotated[
        str | None, Option("--class", help="The class to map, for a classifier.")
    ] = None
    include: Annotated[
        Names,
        Option(
            help="What a page may give away, separated by commas: the rows' ids, "
            "what was observed in each, and the model's training places "
            "(ids,observed,places). By default none."
        ),
    ] = None


@dataclass(frozen=True)
class Bordering:
    """Which borders a map shows."""

    across: Annotated[
        str | None,
        Option(
            help="Given borders to measure: a file of polygons or lines, or a column."
        ),
    ] = None
    across_layer: Annotated[
        str | None, Option(help="Their layer, if the file has several.")
    ] = None
    target: Annotated[
        str | None,
        Option(help="For borders, the observed column. By default the model's."),
    ] = None


@dataclass(frozen=True)
class Comparing:
    """Which sales are comparable."""

    sales: Annotated[Path, Option(help="The sales, with their prices.")]
    sales_layer: Annotated[
        str | None, Option(help="The sales' layer or sheet, if their file has several.")
    ] = None
    n: Annotated[
        int, Option("--n", "-n", help="The comparables of each row.", min=1)
    ] = 5
    max_distance: Annotated[
        float | None, Option(help="Only sales within so many metres.", min=0)
    ] = None
    max_age: Annotated[
        float | None,
        Option(help="Only sales in so many days up to the row's date.", min=0),
    ] = None
    own_sales: Annotated[
        Literal["drop", "apart", "keep"],
        Option(help="Leave a row's own sales out, list them apart, or keep them."),
    ] = "drop"
    match: Annotated[
        Names, Option(help="Columns in which a sale must equal the row.")
    ] = None
    max_adjustment: Annotated[
        float | None,
        Option(help="The largest gross adjustment, such as 0.25.", min=0),
    ] = None
    schedule: Annotated[
        Path | None,
        Option(help="Your own adjustments: a table of feature, value and amount."),
    ] = None


@dataclass(frozen=True)
class Rolling:
    """What a roll is made from."""

    sales: Annotated[
        Path | None,
        Option(help="The training sales, to check that they match these parcels."),
    ] = None
    sales_layer: Annotated[
        str | None, Option(help="The sales' layer or sheet, if their file has several.")
    ] = None
    previous: Annotated[
        Path | None, Option(help="Last year's roll, or an earlier model.")
    ] = None
    previous_as_of: Annotated[
        str | None,
        Option(help="The date for that model. By default a year before --as-of."),
    ] = None
    land: Annotated[
        str | None,
        Option(help="A model of empty lots' prices, or a column of land values."),
    ] = None
    building: Annotated[
        str | None, Option(help="A column of building costs, in place of --land.")
    ] = None


@dataclass(frozen=True)
class Studying:
    """What the report's ratio study is of."""

    as_of: Annotated[
        str | None, Option(help="Study the roll at this date, such as 2025-01-01.")
    ] = None
    previous: Annotated[
        Path | None, Option(help="Last year's roll, or last year's model.")
    ] = None
    cod_range: Annotated[
        tuple[float, float] | None,
        Option(help="The least and most COD that pass, in place of the type's."),
    ] = None
    property_type: Annotated[
        PropertyType | None,
        Option(
            help="It sets the standard's range for the COD. By default residential."
        ),
    ] = None
    threads: Threads = None


def spread_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each field of a command's dataclass parameters as a parameter.

    The command's output is checked against all of them before it runs.
    """
    parameters: Any = inspect.signature(command).parameters
    kinds: dict[str, Any] = {
        name: p.annotation
        for name, p in parameters.items()
        if is_dataclass(p.annotation)
    }
    fields = {name: inspect.signature(kind).parameters for name, kind in kinds.items()}

    @wraps(command)
    def gather(**arguments: Any) -> None:
        guard_output(arguments)
        for name, names in fields.items():
            arguments[name] = kinds[name](
                **{field: arguments.pop(field) for field in names}
            )
        command(**arguments)

    flat = [
        part
        for name, whole in parameters.items()
        for part in fields.get(name, {name: whole}).values()
    ]
    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])
    gather.__signature__ = signature  # type: ignore[attr-defined]
    gather.__annotations__ = {p.name: p.annotation for p in flat}
    return gather
