"""Commands and their options. Each imports its work when it runs, so that --help is quick."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from ggspatial.cli.options import Reading, Training

app = typer.Typer(
    help="Gradient boosting that splits along geography.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Data = Annotated[Path, Argument(help="CSV, xlsx, GeoParquet, or anything that GDAL reads.")]
Model = Annotated[Path, Argument(help="A model written by `ggspatial fit`.")]
X = Annotated[str | None, Option("--x", help="The column of longitudes or eastings.")]
Y = Annotated[str | None, Option("--y", help="The column of latitudes or northings.")]
Wkt = Annotated[str | None, Option(help="The column of geometry as WKT.")]
Crs = Annotated[str | None, Option(help="The CRS of the coordinates, such as EPSG:2926.")]
Layer = Annotated[str | None, Option(help="The layer or sheet, if the file has several.")]
Encoding = Annotated[str | None, Option(help="The text encoding, such as cp1252. By default UTF-8.")]
Decimal = Annotated[Literal["point", "comma"] | None, Option(help="The decimal mark, if 1.234 is ambiguous.")]
DateOrder = Annotated[Literal["dmy", "mdy"] | None, Option(help="The order in dates like 01/02/2024.")]
Nodata = Annotated[list[float] | None, Option(help="A number that means missing, such as -9999. May be repeated.")]

Target = Annotated[str, Option(help="The column to predict.")]
Log = Annotated[bool, Option("--log", help="Fit on the target's logarithm, as suits prices.")]
Classify = Annotated[bool, Option("--classify", help="The target holds classes.")]
Use = Annotated[list[str] | None, Option(help="Use only these columns (separate them with commas).")]
Drop = Annotated[list[str] | None, Option(help="Leave these columns out.")]
Categorical = Annotated[list[str] | None, Option(help="Treat these columns as categories.")]
Boundary = Annotated[Path | None, Option(help="Polygons of the land; neighbours stay inside them.")]
Regions = Annotated[Path | None, Option(help="Polygons such as school districts, as a further layer.")]
BoundaryLayer = Annotated[str | None, Option(help="The boundary's layer, if its file has several.")]
RegionsLayer = Annotated[str | None, Option(help="The regions' layer, if their file has several.")]
Skip = Annotated[bool, Option("--skip-incomplete", help="Leave out, and list, rows with no usable target or place.")]
Seed = Annotated[int, Option(help="The random seed.")]


def _output(kinds: str) -> typer.models.OptionInfo:
    return Option("--output", "-o", help=f"The file to write: {kinds}.")


@app.command()
def fit(
    data: Data, target: Target, output: Annotated[Path, _output("a model, usually ending in .ggb")],
    log: Log = False, classify: Classify = False, use: Use = None, drop: Drop = None,
    categorical: Categorical = None, boundary: Boundary = None, boundary_layer: BoundaryLayer = None, regions: Regions = None, regions_layer: RegionsLayer = None,
    skip_incomplete: Skip = False, seed: Seed = 0,
    x: X = None, y: Y = None, wkt: Wkt = None, crs: Crs = None, layer: Layer = None,
    encoding: Encoding = None, decimal: Decimal = None, date_order: DateOrder = None, nodata: Nodata = None,
) -> None:
    """Fit a model, report its held-out error and save it."""
    arguments = dict(locals())
    from ggspatial.cli.training import fit

    fit(data, output, Training.of(arguments), Reading.of(arguments))


@app.command()
def predict(
    model: Model, data: Data, output: Annotated[Path, _output(".csv, .xlsx, .gpkg, .geojson or .parquet")],
    interval: Annotated[float | None, Option(help="Add bounds with this coverage, such as 0.9.")] = None,
    contributions: Annotated[bool, Option("--contributions", help="Add each column's Shapley value.")] = False,
    x: X = None, y: Y = None, wkt: Wkt = None, crs: Crs = None, layer: Layer = None,
    encoding: Encoding = None, decimal: Decimal = None, date_order: DateOrder = None, nodata: Nodata = None,
) -> None:
    """Write the input's rows, in order, with a prediction column."""
    arguments = dict(locals())
    from ggspatial.cli.scoring import predict

    predict(model, data, output, interval, contributions, Reading.of(arguments))


@app.command("map")
def map_(
    model: Model, data: Data, output: Annotated[Path, _output(".png, .pdf, .svg, .html, .gpkg or .geojson")],
    n_regions: Annotated[int, Option(help="The number of regions.", min=1)] = 12,
    show: Annotated[Literal["regions", "effect"], Option(help="Regions, or every site's effect.")] = "regions",
    class_: Annotated[str | None, Option("--class", help="The class to map, for a classifier.")] = None,
    x: X = None, y: Y = None, wkt: Wkt = None, crs: Crs = None, layer: Layer = None,
    encoding: Encoding = None, decimal: Decimal = None, date_order: DateOrder = None, nodata: Nodata = None,
) -> None:
    """Map what the model learned about place, averaged over the input's rows."""
    arguments = dict(locals())
    from ggspatial.cli.scoring import draw

    draw(model, data, output, n_regions, show, class_, Reading.of(arguments))


@app.command()
def evaluate(
    data: Data, target: Target,
    folds: Annotated[Literal["random", "block", "time"], Option(help="How rows are held out.")] = "random",
    n_folds: Annotated[int, Option(help="The number of folds.", min=2)] = 5,
    block_size: Annotated[float | None, Option(help="The side of a block, in metres.")] = None,
    buffer: Annotated[float, Option(help="Metres left between training rows and a block.")] = 0.0,
    date: Annotated[str | None, Option(help="The column that orders time folds.")] = None,
    log: Log = False, classify: Classify = False, use: Use = None, drop: Drop = None,
    categorical: Categorical = None, boundary: Boundary = None, boundary_layer: BoundaryLayer = None, regions: Regions = None, regions_layer: RegionsLayer = None,
    skip_incomplete: Skip = False, seed: Seed = 0,
    x: X = None, y: Y = None, wkt: Wkt = None, crs: Crs = None, layer: Layer = None,
    encoding: Encoding = None, decimal: Decimal = None, date_order: DateOrder = None, nodata: Nodata = None,
) -> None:
    """Cross-validate, and report errors and a ratio study."""
    arguments = dict(locals())
    from ggspatial.cli.evaluation import evaluate

    evaluate(data, folds, n_folds, block_size, buffer, date, Training.of(arguments), Reading.of(arguments))


@app.command()
def demo(
    dataset: Annotated[
        Literal["berlin", "baltimore", "king_county", "sacramento"], Argument(help="The first two need no download.")
    ] = "berlin",
) -> None:
    """Fit real prices, compare with raw coordinates, and write a map into this folder."""
    from ggspatial.cli.demo import run

    run(dataset)


@app.command()
def benchmark(
    dataset: Annotated[list[str] | None, Option(help="Only these rows of the tables.")] = None,
    models: Annotated[str | None, Option(help="Only these columns, separated by commas.")] = None,
    speed: Annotated[bool, Option("--speed", help="Time fitting and prediction beside the peers.")] = False,
    study: Annotated[list[str] | None, Option(help="Run these studies, or 'all', and not the tables.")] = None,
    output: Annotated[Path, Option("--output", "-o", help="The folder for results.")] = Path("benchmark-results"),
    seed: Annotated[int, Option(help="The seed of the tables' folds.")] = 0,
) -> None:
    """Rebuild the accuracy tables, or run the speed comparison or another study."""
    from ggspatial import benchmark

    def listed(values: list[str] | None) -> list[str] | None:
        return values and [name.strip() for value in values for name in value.split(",")]

    if speed or study:
        if dataset or models:
            raise ValueError("--dataset and --models choose cells of the tables, and do not go with a study")
        benchmark.run_studies(["speed"] * speed + (listed(study) or []), output)
    else:
        benchmark.run(listed(dataset), listed([models] if models else None), output, seed=seed)
