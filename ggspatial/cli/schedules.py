"""A user's schedule of adjustments, from a file."""

from pathlib import Path
from typing import Any

import pandas as pd

from ggspatial.cli.files.reading import read_table
from ggspatial.cli.files.spelling import Table
from ggspatial.cli.inputs import as_known, feature_named
from ggspatial.cli.options import Reading
from ggspatial.estimators.base import fitted_of
from ggspatial.inspection.feature_effects import check_feature
from ggspatial.layers.columns import Label, refuse_rows
from ggspatial.model.schema.features import Feature


def _entry(feature: Feature, lines: pd.DataFrame, spelling: Reading) -> Any:
    """One line with no value is a rate. Else each line gives a value's worth."""
    if len(lines) == 1 and lines["value"].isna().all():
        return float(lines["amount"].iloc[0])
    remedy = f"give {feature.label!r} one rate, or a value on each of its lines"
    refuse_rows(lines["value"], lines["value"].isna().to_numpy(), "blank", remedy)
    values = lines["value"]
    if feature.kind == "category":
        values = as_known(values, feature.levels)
    else:
        values = Table(lines[["value"]], spelling).read("value", feature.kind)
    return pd.Series(lines["amount"].to_numpy(float), values.to_numpy())


def read_schedule(model: Any, path: Path, reading: Reading) -> dict[Label, Any]:
    """Its columns are feature, amount and, unless all are rates, value."""
    spelling = Reading(
        encoding=reading.encoding,
        decimal=reading.decimal,
        date_order=reading.date_order,
    )
    table = read_table(path, spelling)
    lines = pd.DataFrame({"feature": table.categories("feature")})
    written = table.categories("amount")
    is_share = written.str.contains("%", na=False).to_numpy()
    refuse_rows(written, is_share, f"a percentage in {path}", "give them in money")
    lines["amount"] = table.numbers("amount")
    lines["value"] = table.categories(name) if (name := table.find("value")) else None
    for name in ("feature", "amount"):
        is_blank = lines[name].isna().to_numpy()
        refuse_rows(lines[name], is_blank, f"blank in {path}", "fill them in")
    fitted = fitted_of(model)
    features = {feature.label: feature for feature in fitted.schema.features}
    labels = [feature_named(model, name) for name in lines["feature"]]
    schedule = {}
    for label, own in lines.groupby(pd.Series(labels, lines.index), sort=False):
        check_feature(fitted, label)
        schedule[label] = _entry(features[label], own, spelling)
    return schedule
