"""Commands and their options.

Each imports its work when it runs, so that --help is quick.
"""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from ggspatial.cli.options import (
    Asking,
    Assessing,
    Bordering,
    Comparing,
    Dividing,
    Drawing,
    Folding,
    Gridding,
    Grouping,
    Indexing,
    Judging,
    Reading,
    Results,
    Rolling,
    Studying,
    Threads,
    Titling,
    Totalling,
    Training,
    Using,
    listed,
)
from ggspatial.cli.spreading import spread_options

app = typer.Typer(
    help="Gradient boosting that splits along geography.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

TABLE_OR_CHART = ".csv, .xlsx or .parquet; or for a chart .png, .pdf or .svg"
Data = Annotated[
    Path, Argument(help="CSV, xlsx, GeoParquet, or anything that GDAL reads.")
]
Model = Annotated[Path, Argument(help="A model written by `ggspatial fit`.")]
Observed = Annotated[
    str | None,
    Option("--target", help="The column of observed values. By default the model's."),
]


def _output(kinds: str) -> typer.models.OptionInfo:
    return Option("--output", "-o", help=f"The file to write: {kinds}.")


TableOutput = Annotated[Path, _output(".csv, .xlsx, .gpkg, .geojson or .parquet")]


@app.command()
@spread_options
def fit(
    data: Data,
    output: Annotated[Path, _output("a model, usually ending in .ggb")],
    training: Training,
    reading: Reading,
    skip_suspects: Annotated[
        bool,
        Option(
            "--skip-suspects", help="Give no weight to the rows that `screen` marks."
        ),
    ] = False,
) -> None:
    """Fit a model, report its held-out error and save it."""
    from ggspatial.cli.training import fit

    fit(data, output, training, reading, skip_suspects)


@app.command()
@spread_options
def predict(
    model: Model,
    data: Annotated[
        Path | None,
        Argument(help="A table; or, for a GeoTIFF, a raster of features or nothing."),
    ] = None,
    *,
    output: Annotated[Path, _output(".csv, .xlsx, .gpkg, .geojson, .parquet or .tif")],
    results: Results,
    using: Using,
    gridding: Gridding,
    reading: Reading,
) -> None:
    """Add predictions to the input's rows, in order; or predict over a raster."""
    from ggspatial.cli import scoring

    if output.suffix.lower() in scoring.RASTERS:
        scoring.predict_raster(model, data, output, gridding, results, using, reading)
    elif data is None or gridding != Gridding():
        raise ValueError(
            "a table needs DATA, and takes neither --resolution nor --constant; "
            "those are for .tif"
        )
    else:
        scoring.predict(model, data, output, results, using, reading)


@app.command()
@spread_options
def totals(
    model: Model,
    data: Annotated[
        Path | None,
        Argument(
            help="A table; or, for a grid's cells, a .tif of features or nothing."
        ),
    ] = None,
    *,
    output: TableOutput,
    totalling: Totalling,
    using: Using,
    gridding: Gridding,
    reading: Reading,
) -> None:
    """Give the sum, mean or share in each group or polygon, with an interval."""
    from ggspatial.cli.totalling import total

    total(model, data, output, totalling, using, gridding, reading)


@app.command("map")
@spread_options
def map_(
    model: Model,
    data: Data,
    output: Annotated[
        Path, _output(".png, .pdf, .svg, .html, .gpkg, .geojson or .tif")
    ],
    drawing: Drawing,
    bordering: Bordering,
    dividing: Dividing,
    titling: Titling,
    using: Using,
    reading: Reading,
) -> None:
    """Map what the model learned about place, averaged over the input's rows."""
    from ggspatial.cli.bordering import draw_borders
    from ggspatial.cli.showing import draw

    if drawing.show == "borders" or bordering != Bordering():
        draw_borders(
            model, data, output, drawing, dividing, bordering, titling, using, reading
        )
    else:
        draw(model, data, output, drawing, dividing, titling, using, reading)


@app.command()
@spread_options
def effects(
    model: Model,
    data: Data,
    output: Annotated[Path, _output(f"{TABLE_OR_CHART}; with --map, .gpkg too")],
    target: Observed = None,
    threads: Threads = None,
    *,
    asking: Asking,
    reading: Reading,
) -> None:
    """Give what each feature adds, with intervals: a table, a curve or a map."""
    from ggspatial.cli.effects import effects

    effects(model, data, output, target, asking, reading, threads)


@app.command()
@spread_options
def screen(
    model: Model,
    data: Data,
    output: TableOutput,
    target: Observed = None,
    threads: Threads = None,
    *,
    reading: Reading,
) -> None:
    """Add each sale's held-out estimate, and mark those whose price is suspect."""
    from ggspatial.cli.valuing import screen

    screen(model, data, output, target, reading, threads)


@app.command()
@spread_options
def roll(
    model: Model,
    data: Data,
    output: TableOutput,
    target: Observed = None,
    *,
    rolling: Rolling,
    using: Using,
    reading: Reading,
) -> None:
    """Value every parcel at one date, free of the season, and give its change."""
    from ggspatial.cli.valuing import roll

    roll(model, data, output, target, rolling, using, reading)


@app.command()
@spread_options
def comparables(
    model: Model,
    data: Data,
    output: TableOutput,
    target: Observed = None,
    *,
    comparing: Comparing,
    using: Using,
    reading: Reading,
) -> None:
    """List the sales most like each row, with the adjustments to their prices."""
    from ggspatial.cli.comparing import compare

    compare(model, data, output, target, comparing, using, reading)


@app.command()
@spread_options
def report(
    model: Model,
    data: Data,
    output: Annotated[Path, _output(".html")],
    target: Observed = None,
    *,
    studying: Studying,
    dividing: Dividing,
    titling: Titling,
    reading: Reading,
) -> None:
    """Write one page on the errors, ratios, index and regions of observed rows."""
    from ggspatial.cli.showing import report

    report(model, data, output, target, studying, dividing, titling, reading)


@app.command()
@spread_options
def study(
    data: Data,
    output: Annotated[Path, _output(".csv, .xlsx, .parquet or .html")],
    target: Annotated[
        str | None, Option(help="The column of sale prices. By default the model's.")
    ] = None,
    *,
    assessing: Assessing,
    grouping: Grouping,
    titling: Titling,
    reading: Reading,
) -> None:
    """Make a ratio study of any column of assessed values. It needs no model."""
    from ggspatial.cli.studying import study

    study(data, output, target, assessing, grouping, titling, reading)


@app.command()
@spread_options
def evaluate(
    data: Data, training: Training, folding: Folding, reading: Reading
) -> None:
    """Cross-validate, and report errors and a ratio study."""
    from ggspatial.cli.evaluation import evaluate

    evaluate(data, folding, training, reading)


@app.command()
@spread_options
def index(
    model: Model,
    data: Annotated[
        Path | None, Argument(help="The training sales, for an index --by region.")
    ] = None,
    *,
    output: Annotated[Path, _output(TABLE_OR_CHART)],
    target: Observed = None,
    grouping: Grouping,
    indexing: Indexing,
    reading: Reading,
) -> None:
    """Write the price index of the market or of each region, with its band."""
    from ggspatial.cli.indexing import index

    index(model, data, output, target, grouping, indexing, reading)


@app.command()
@spread_options
def backtest(
    data: Data,
    output: Annotated[Path, _output(TABLE_OR_CHART)],
    last: Annotated[
        int, Option(help="The number of periods to test. Each takes a fit.", min=1)
    ] = 4,
    *,
    judging: Judging,
    grouping: Grouping,
    training: Training,
    reading: Reading,
) -> None:
    """Refit before each of the last periods, and report how well it was predicted."""
    from ggspatial.cli.backtesting import backtest

    backtest(data, output, last, judging, grouping, training, reading)


@app.command()
@spread_options
def monitor(
    model: Model,
    data: Data,
    output: Annotated[Path, _output(TABLE_OR_CHART)],
    target: Observed = None,
    date: Annotated[
        str | None, Option(help="The column of dates. By default the model's.")
    ] = None,
    *,
    judging: Judging,
    grouping: Grouping,
    reading: Reading,
) -> None:
    """Test a saved model on new sales, and mark the periods and regions that drift."""
    from ggspatial.cli.backtesting import monitor

    monitor(model, data, output, target, date, judging, grouping, reading)


@app.command()
def demo(
    dataset: Annotated[
        Literal["salish", "berlin", "baltimore", "king_county", "sacramento"],
        Argument(
            help="Heights, or the prices of a city. The first three need no download."
        ),
    ] = "salish",
) -> None:
    """Fit real data, compare with raw coordinates, and write a map into this folder."""
    from ggspatial.cli.demo import run

    run(dataset)


@app.command()
def benchmark(
    dataset: Annotated[
        list[str] | None, Option(help="Only these rows of the tables.")
    ] = None,
    models: Annotated[
        str | None, Option(help="Only these columns, separated by commas.")
    ] = None,
    speed: Annotated[
        bool, Option("--speed", help="Time fitting and prediction beside the peers.")
    ] = False,
    study: Annotated[
        list[str] | None,
        Option(help="Run these studies, or 'all', and not the tables."),
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for results.")
    ] = Path("benchmark-results"),
    seed: Annotated[int, Option(help="The seed of the tables' folds.")] = 0,
) -> None:
    """Rebuild the accuracy tables, or run the speed comparison or another study."""
    from ggspatial import benchmark

    if not speed and not study:
        columns = listed([models] if models else None)
        benchmark.run(listed(dataset), columns, output, seed=seed)
    elif dataset or models or seed:
        option = "--dataset" if dataset else "--models" if models else "--seed"
        raise ValueError(f"{option} is for the tables, and does not go with a study")
    else:
        benchmark.run_studies(["speed"] * speed + listed(study), output)
