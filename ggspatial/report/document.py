"""The report: one page on a model and a table of observed rows."""

import base64
import io
import os
from collections.abc import Callable
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ggspatial import __version__, inspection, plot
from ggspatial._warnings import one_warning_each
from ggspatial.estimators.base import GGModel
from ggspatial.inspection.atlas import atlas_of
from ggspatial.inspection.diagnostics import honest_scores, residuals_of
from ggspatial.layers.columns import as_column, finite_numbers, geometry_columns
from ggspatial.model.fitted import Fitted
from ggspatial.model.ratios import RANGES
from ggspatial.model.wording import amount, error_texts
from ggspatial.plot.content import fact_texts, signed
from ggspatial.plot.maps import draw_regions, draw_residuals, draw_support
from ggspatial.report.pages import write_page
from ggspatial.validation import ratio_study

MAX_COLUMNS = 40  # that are described
MAP = (8, 6)  # inches
STATISTICS = {
    "median_ratio": ("Median ratio", "the level of the estimates", "{:.3f}"),
    "cod": ("COD", "their scatter, in percent", "{:.1f}"),
    "prd": ("PRD", "above 1, cheap rows are overvalued", "{:.3f}"),
    "prb": ("PRB", "the change in ratio as value doubles", "{:+.3f}"),
    "mki": ("MKI", "below 1, cheap rows are overvalued", "{:.3f}"),
}


def _picture(draw: Callable[[Axes], Any], size: tuple[float, float]) -> str:
    """A figure as the address of an embedded image."""
    figure = Figure(size, layout="constrained")
    draw(figure.subplots())
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150, bbox_inches="tight")
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def _describe(fitted: Fitted, X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    """A line on the target and on each feature."""
    is_numeric = fitted.response.classes is None
    columns: list[Any] = [
        (fitted.response.name, "number" if is_numeric else "category", y)
    ]
    columns += [
        (feature.label, feature.kind, X[feature.label])
        for feature in fitted.schema.features[:MAX_COLUMNS]
    ]
    lines = []
    for _, kind, values in columns:
        known = values.dropna()
        summary = "all blank"
        if len(known) and kind == "category":
            summary = (
                f"{known.nunique():,} levels; "
                f"the commonest is {known.astype(str).mode()[0]}"
            )
        elif len(known):
            codes, texts = fact_texts(
                known.sort_values().iloc[[0, len(known) // 2, -1]]
            )
            least, median, most = (texts[code] for code in codes)
            summary = f"{least} to {most}; median {median}"
        lines.append(
            {"kind": kind, "values": summary, "blank": f"{len(values) - len(known):,}"}
        )
    return pd.DataFrame(lines, [label for label, _, _ in columns])


def _ratio_table(prices: np.ndarray, estimates: np.ndarray) -> pd.DataFrame:
    """Each statistic of the ratio study beside its standard, as text."""
    study = ratio_study(prices, estimates, iaao=True).iloc[0]
    lines = {}
    for name, (title, meaning, form) in STATISTICS.items():
        if np.isnan(study[name]):  # it needs prices that differ
            continue
        lines[title] = {
            "what it measures": meaning,
            "value": form.format(study[name]),
            "95% interval": f"{form.format(study[f'{name}_lower'])} to "
            f"{form.format(study[f'{name}_upper'])}",
            "standard": "{:g} to {:g}".format(*RANGES[name]),
            "result": "pass" if study[f"{name}_met"] else "fail",
        }
    return pd.DataFrame.from_dict(lines, orient="index")


def _region_table(
    fitted: Fitted, regions: pd.DataFrame, ratios: pd.DataFrame | None
) -> pd.DataFrame:
    """A line on each region. A star marks a statistic that misses the standard."""
    regions = regions.set_index("region")
    table = pd.DataFrame({"rows": regions.n_rows.map("{:,}".format)})
    table["effect of place"] = [
        signed(value, fitted.response.is_logarithmic) for value in regions.relative
    ]
    if "median" in regions:
        table[f"median {fitted.response.name}"] = regions["median"].map(
            amount, na_action="ignore"
        )
    if ratios is None:
        return table.fillna("")
    by_region = ratios.drop("all")
    for name, (title, _, form) in STATISTICS.items():
        known = by_region[by_region[name].notna()]
        texts = [
            form.format(value) + " *" * (not is_met)
            for value, is_met in zip(known[name], known[f"{name}_met"], strict=True)
        ]
        table[title] = pd.Series(texts, known.index, dtype=object)
    return table.fillna("")


def _error_in_words(fitted: Fitted, y: pd.Series, predicted: np.ndarray) -> str:
    if (classes := fitted.response.classes) is not None:
        accuracy = np.mean(classes[predicted.argmax(axis=1)] == y)
        return f"{accuracy:.1%} of the classes are right"
    error = np.abs(predicted - finite_numbers(y)).mean()
    return f"the mean absolute error is {amount(error)}"


def _ratios_part(prices: np.ndarray, estimates: np.ndarray) -> dict[str, Any]:
    chart = _picture(lambda ax: plot.ratios(prices, estimates, ax=ax), (8, 3.6))
    return {"table": _ratio_table(prices, estimates), "picture": chart}


def _index_part(model: GGModel, fitted: Fitted) -> dict[str, Any] | None:
    if (clock := fitted.schema.clock) is None or fitted.trend is None:
        return None
    chart = _picture(lambda ax: plot.price_index(model, ax=ax), (8, 3.8))
    return {"picture": chart, "last": clock.describe(clock.last)}


def _regions_part(
    fitted: Fitted, regions: gpd.GeoDataFrame, ratios: pd.DataFrame | None
) -> dict[str, Any]:
    atlas = atlas_of(fitted, None)
    return {
        "picture": _picture(lambda ax: draw_regions(ax, fitted, atlas, regions), MAP),
        "table": _region_table(fitted, regions, ratios),
        "has_ratios": ratios is not None,
    }


def _support_part(support: gpd.GeoDataFrame) -> dict[str, Any]:
    picture = _picture(lambda ax: draw_support(ax, support), MAP)
    return {"picture": picture, "limits": support.attrs["limits"], "amount": amount}


@one_warning_each()
def write_report(
    model: GGModel,
    X: Any,
    y: Any,
    path: str | os.PathLike[str],
    n_regions: int | None = None,
    *,
    compactness: float = 0.5,
    output: Any = None,
) -> None:
    """Write one page that prints well: data, errors, ratios, index, regions, maps.

    Rows that the model was trained on get their held-out predictions. Parts that do not
    apply are left out.

    Parameters
    ----------
    model, X, n_regions, compactness, output
        As in `inspection.regions`. With several classes and no `output`, maps show the
        commonest.
    y : array of shape (n_rows,)
        What was observed.
    path : path
    """
    fitted, X = model._prepare(X)
    y = as_column(y, "y", X)
    classes = fitted.response.classes
    if classes is not None and output is None:
        output = classes[1] if len(classes) == 2 else y[y.isin(classes)].mode()[0]
    raw, is_training = honest_scores(model, X, y)
    is_scored = ~np.isnan(raw[0])
    predicted = fitted.response.predictions(raw[:, is_scored])
    observed = y[is_scored]
    has_ratios = classes is None and is_scored.any()
    has_ratios = has_ratios and min(finite_numbers(observed).min(), predicted.min()) > 0
    shapes = geometry_columns(X)

    parts = dict.fromkeys(("ratios", "regions", "residuals", "support", "here"))
    if is_scored.any():
        parts["here"] = _error_in_words(fitted, observed, predicted)
    if has_ratios:
        parts["ratios"] = _ratios_part(finite_numbers(observed), predicted)
    if fitted.schema.geographies:
        n_regions = n_regions and min(n_regions, len(atlas_of(fitted, None).ground[0]))
        regions = inspection.regions(
            model, X, n_regions, compactness=compactness, y=y, output=output
        )
        ratios = None
        if has_ratios and shapes:
            places = gpd.GeoSeries(X[shapes[0]][is_scored])
            ratios = ratio_study(observed, predicted, regions, X=places, iaao=True)
        parts["regions"] = _regions_part(fitted, regions, ratios)
    if shapes and is_scored.any():
        residuals = residuals_of(fitted, X, y, raw, output)
        parts["residuals"] = _picture(
            lambda ax: draw_residuals(ax, fitted, residuals, "Residuals"), MAP
        )
    if shapes and fitted.support is not None:
        parts["support"] = _support_part(inspection.support(model, X))

    write_page(
        "report.html",
        path,
        name=fitted.response.name,
        version=__version__,
        output=output,
        n_rows=len(X),
        n_training=int(is_training.sum()),
        n_unscored=int((~is_scored).sum()),
        knows_training=fitted.schema.fingerprints is not None,
        kriging_share=fitted.field_share,
        n_trees=model.n_trees_,
        columns=_describe(fitted, X, y),
        errors=error_texts(fitted),
        importances=_picture(lambda ax: plot.importances(model, ax=ax), (7, 3.6))
        if fitted.schema.names
        else None,
        index=_index_part(model, fitted),
        **parts,
    )
