"""Predicting for a user's table or rasters."""

from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from ggspatial import inspection
from ggspatial._threads import slices
from ggspatial.cli.files.places import named_rasters
from ggspatial.cli.files.writing import TABLES, check_suffix
from ggspatial.cli.inputs import (
    as_of,
    fixed_time,
    open_model,
    read_input,
    read_other,
    without_geometry,
    write_beside,
)
from ggspatial.cli.options import OF_TABLES, Gridding, Reading, Results, Using
from ggspatial.cli.spreading import refuse_unused
from ggspatial.estimators.base import fitted_of
from ggspatial.model.wording import exceedance_name

RASTERS = (".tif", ".tiff")
BATCH_ROWS = 50_000


def _results(
    model: Any, X: pd.DataFrame, wanted: Results, reference: Any
) -> pd.DataFrame:
    """The columns that `predict` adds."""
    results = pd.DataFrame({"prediction": model.predict(X)}, X.index)
    classes = fitted_of(model).response.classes
    if classes is not None:
        results[[f"probability_{label}" for label in classes]] = model.predict_proba(X)
    of = wanted.of or ("mean" if wanted.rate else "response")
    if wanted.interval is not None:
        bounds = model.predict_interval(X, wanted.interval, of=of)
        results[["prediction_lower", "prediction_upper"]] = bounds
    if wanted.above is not None:
        chances = model.predict_exceedance(X, wanted.above, of=of)
        results[exceedance_name(wanted.above)] = chances
    if wanted.support:
        support = without_geometry(inspection.support(model, X))
        results = results.join(support.drop(columns="supported").add_prefix("support_"))
        results["supported"] = support.supported.astype("boolean")
    if not wanted.contributions:
        return results
    # Among several classes, a row's contributions are to the class predicted for it.
    has_several = classes is not None and len(classes) > 2
    groups = results.groupby("prediction") if has_several else [(None, results)]
    units: Any = "target" if wanted.money else "raw"
    parts = [
        inspection.explain(
            model, X.loc[rows.index], output=label, units=units, reference=reference
        )
        for label, rows in groups
    ]
    return results.join(pd.concat(parts).add_prefix("contribution_"))


def _check(model: Any, wanted: Results) -> None:
    """Refuse options that do not suit the model or each other."""
    regression_only = {
        "--interval": wanted.interval is not None,
        "--above": wanted.above is not None,
        "--of": wanted.of is not None,
        "--money": wanted.money,
    }
    for option, is_given in regression_only.items():
        if is_given and not hasattr(model, "predict_interval"):
            raise ValueError(f"{option} needs a regression model")
    if wanted.rate and fitted_of(model).schema.exposure is None:
        raise ValueError("--rate needs a model that was fitted with --exposure")
    if (wanted.money or wanted.reference) and not wanted.contributions:
        option = "--money" if wanted.money else "--reference"
        raise ValueError(f"{option} goes with --contributions")


def _reference(model: Any, given: str | None, using: Using, reading: Reading) -> Any:
    """The date or the row that --reference gives."""
    if given is None:
        return None
    if not Path(given).suffix.lstrip(".").isalpha():
        return as_of(model, given, "--reference")
    X = read_other(model, Path(given), None, reading).X
    if len(X) != 1:
        raise ValueError(
            f"--reference takes a file of one row, and {given} has {len(X):,}"
        )
    for label, value in fixed_time(model, using.as_of).items():
        X[label] = value
    return X


def predict(
    model_path: Path,
    path: Path,
    output: Path,
    wanted: Results,
    using: Using,
    reading: Reading,
) -> None:
    """Write the table with the results beside its own columns."""
    check_suffix(output, (*TABLES, RASTERS[0]))
    if wanted.of and wanted.interval is None and wanted.above is None:
        raise ValueError("--of goes with --interval or --above")
    model = open_model(model_path, using.threads)
    _check(model, wanted)
    found = read_input(model, path, reading, using.as_of)
    X = found.X
    if wanted.rate:
        X = X.assign(**{str(fitted_of(model).schema.exposure): 1.0})
    reference = _reference(model, wanted.reference, using, reading)
    size = 500 if wanted.contributions else BATCH_ROWS
    batches = tqdm(slices(len(X), size), "Scoring", disable=None, delay=1)
    parts = [_results(model, X.iloc[rows], wanted, reference) for rows in batches]
    results = pd.concat(parts)
    n_rows = write_beside(found, results, output)
    print(f"Scored {len(X):,} of {n_rows:,} rows into {output}")


def grid_options(
    model: Any, path: Path | None, gridding: Gridding, using: Using, reading: Reading
) -> dict[str, Any]:
    """The arguments that say how a grid's cells become rows."""
    refuse_unused(reading, *OF_TABLES, purpose="a table, not a grid")
    constants = gridding.constant or []
    if malformed := [text for text in constants if "=" not in text]:
        raise ValueError(f"--constant takes NAME=VALUE, not {malformed[0]!r}")
    given = dict(text.split("=", 1) for text in constants)
    return {
        "rasters": [(None, path)] * (path is not None) + named_rasters(reading),
        "resolution": gridding.resolution,
        "constants": given | fixed_time(model, using.as_of),
        "nodata": reading.nodata or fitted_of(model).reading.get("nodata") or (),
    }


def predict_raster(
    model_path: Path,
    path: Path | None,
    output: Path,
    gridding: Gridding,
    wanted: Results,
    using: Using,
    reading: Reading,
) -> None:
    """Write a GeoTIFF over the rasters, or over the study area if there are none."""
    from ggspatial import raster

    model = open_model(model_path, using.threads)
    _check(model, wanted)
    if wanted.contributions or wanted.rate:
        raise ValueError("--contributions and --rate need a table as the output")
    coverage = 0.9 if wanted.interval is None else wanted.interval
    options = grid_options(model, path, gridding, using, reading)
    raster.predict(
        model, output, coverage=coverage, above=wanted.above, of=wanted.of, **options
    )
    print(f"Wrote {output}")
