"""The report's maps: regions with their totals, residuals and support."""

import geopandas as gpd
import numpy as np
import pandas as pd

from ggspatial import inspection
from ggspatial.inspection.atlas import atlas_of
from ggspatial.inspection.diagnostics import residuals_of
from ggspatial.inspection.valuation.rolls import at_date
from ggspatial.layers.columns import as_numbers, geometry_columns
from ggspatial.model.fitted import Fitted
from ggspatial.model.ratios import RANGES
from ggspatial.model.wording import amount, heading
from ggspatial.plot.keys import are_years, fact_texts, signed
from ggspatial.plot.maps import draw_regions, draw_residuals, draw_support
from ggspatial.report.sections import MAP, Evidence, Finding, Picture, Section
from ggspatial.report.valuation import MIN_SALES, STATISTICS, Ratios
from ggspatial.validation.ratios import ratio_study, region_of

MAX_TOTAL_ROWS = 200_000
N_KINDS = 3  # of unsupported row that are named
TAIL = 0.02  # of the supported rows lie beyond a value that is called extreme


def _totals(
    evidence: Evidence, labels: np.ndarray, ratios: Ratios | None
) -> pd.DataFrame:
    """Each region's sum or mean, with its interval."""
    fitted = evidence.fitted
    if (
        fitted.calibration is None
        or fitted.correlation is None
        or len(labels) > MAX_TOTAL_ROWS
    ):
        return pd.DataFrame()
    is_summed = ratios is not None or fitted.calibration.is_of_whole_counts
    X = evidence.X
    if ratios is not None and ratios.roll is not None:
        X, _ = at_date(evidence.model, X, ratios.as_of)
    totals = inspection.totals(
        evidence.model, X, labels, statistic="sum" if is_summed else "mean"
    )
    totals = totals[["estimate", "lower", "upper"]]
    if ratios is not None and ratios.roll is not None:
        totals = totals.mul(
            ratios.roll.value.groupby(labels).sum() / totals.estimate, axis=0
        )
    rounded = totals.map(lambda value: amount(float(f"{value:.3g}")))
    name = f"{'Total' if is_summed else 'Mean'} predicted"
    return pd.DataFrame(
        {name: rounded.estimate, "90% range": rounded.lower + " to " + rounded.upper}
    )


def _ratio_table(ratios: Ratios, labels: np.ndarray) -> pd.DataFrame:
    """A statistic is marked only if its whole interval lies outside the standard."""
    study = ratio_study(ratios.prices, ratios.values, labels, iaao=True).iloc[1:]
    table = pd.DataFrame({"Sales": study.n.map("{:,}".format)})
    # The other tests compare cheap homes with dear, which one region scarcely has.
    for name, (least, most) in {
        "median_ratio": RANGES["median_ratio"],
        "cod": ratios.cod_range,
    }.items():
        title, _, form = STATISTICS[name]
        is_outside = (study[f"{name}_upper"] < least) | (study[f"{name}_lower"] > most)
        marks = np.where(is_outside & (study.n >= MIN_SALES), " *", "")
        table[title] = study[name].map(form.format) + marks
    return table


def regions_section(
    evidence: Evidence,
    regions: gpd.GeoDataFrame,
    labels: np.ndarray | None,
    ratios: Ratios | None,
) -> Section:
    """The map of regions, and a line on each. `labels` are the rows' regions."""
    fitted = evidence.fitted
    atlas = atlas_of(fitted, None)
    picture = Picture.of(
        "A map of the regions", lambda ax: draw_regions(ax, fitted, atlas, regions), MAP
    )
    by_region = regions.set_index("region")
    table = pd.DataFrame({"Rows": by_region.n_rows.map("{:,}".format)})
    table["Effect of place"] = [
        signed(value, fitted.response.is_logarithmic) for value in by_region.relative
    ]
    if "rate" in by_region:
        table[f"Per unit of {fitted.schema.exposure}"] = by_region.rate.map(amount)
    elif "median" in by_region:
        table[f"Median {evidence.name}"] = by_region["median"].map(
            amount, na_action="ignore"
        )
    text = (
        "Regions run from the highest, number 1, to the lowest. The effect of place is "
        "how the same rows would fare there, against the average place."
    )
    if evidence.output is not None:
        text += f" It is in the log odds of the class {evidence.output}."
    if labels is not None:
        table = table.join(_totals(evidence, labels, ratios))
    parts = [text, picture, table.fillna("")]
    findings = []
    if ratios is not None and labels is not None:
        by_ratio = _ratio_table(ratios, labels[evidence.is_scored]).rename_axis(
            "region"
        )
        note = "A star marks a statistic whose whole 95% interval misses the standard."
        parts += [note, by_ratio]
        marked = by_ratio.index[by_ratio.map(lambda cell: "*" in cell).any(axis=1)]
        if len(marked):
            words = f"region{'s' * (len(marked) > 1)} {', '.join(map(str, marked))}"
            findings.append(
                Finding(
                    f"The level or the scatter clearly misses the standard in {words}."
                )
            )
    return Section("Regions", parts, findings)


def residuals_section(evidence: Evidence) -> Section | None:
    """Where the model is wrong."""
    is_scored = evidence.is_scored
    if not geometry_columns(evidence.X) or not is_scored.any():
        return None
    fitted = evidence.fitted
    table = residuals_of(
        fitted,
        evidence.X[is_scored],
        evidence.observed,
        evidence.raw[:, is_scored],
        evidence.output,
    )
    text = (
        "Red rows were higher than predicted, and blue ones lower. Patches of one "
        "colour show something that the model has missed."
    )
    places = table.geometry.to_wkb()
    if places.nunique() < len(table) / 2:
        means = table.residual.groupby(places.to_numpy()).transform("mean")
        table = table.assign(residual=means)[~places.duplicated().to_numpy()]
        text += " Each place shows the mean of its rows."
    picture = Picture.of(
        "A map of the residuals",
        lambda ax: draw_residuals(ax, fitted, table, "Residuals"),
        MAP,
    )
    return Section("Residuals", [text, picture])


def _distance(fitted: Fitted, length: float) -> str:
    length = float(f"{length:.2g}")
    if not fitted.schema.is_in_metres:
        return f"{amount(length)} units of the coordinates"
    return f"{amount(length / 1000)} km" if length >= 1000 else f"{amount(length)} m"


def _kinds(evidence: Evidence, is_supported: np.ndarray) -> list[str]:
    """What sets the unsupported rows apart, in the data's own units."""
    fitted = evidence.fitted
    assert fitted.support is not None
    found: list[tuple[int, str]] = []
    for axis in fitted.support.axes:
        feature = fitted.schema.features[axis.column]
        column = evidence.X[feature.label]
        name = heading(feature.label)
        found.append((column[~is_supported].isna().sum(), f"a blank {name}"))
        if feature.kind == "category":
            is_new = ~column.isin(column[is_supported]) & column.notna()
            found.append((is_new.sum(), f"a rare {name}"))
        elif feature.kind == "number" and column[is_supported].notna().any():
            values = as_numbers(column)
            ends = np.nanquantile(
                values[is_supported], [TAIL, 1 - TAIL], method="nearest"
            )
            codes, texts = fact_texts(pd.Series(ends), are_years(column))
            others = values[~is_supported]
            found.append((np.sum(others < ends[0]), f"{name} under {texts[codes[0]]}"))
            found.append((np.sum(others > ends[1]), f"{name} over {texts[codes[1]]}"))
    least = max(1, 4 * TAIL * np.sum(~is_supported))
    commonest = sorted(found, key=lambda kind: -kind[0])[:N_KINDS]
    return [f"{count:,} have {words}" for count, words in commonest if count >= least]


def support_section(evidence: Evidence, labels: np.ndarray | None) -> Section | None:
    """Which places and kinds of row the model does not know."""
    fitted = evidence.fitted
    if fitted.support is None or not geometry_columns(evidence.X):
        return None
    table = inspection.support(evidence.model, evidence.X)
    limits = table.attrs["limits"]
    is_supported = table.supported.to_numpy()
    text = "The errors above speak only for rows like those that were held out."
    if fitted.schema.place is not None:
        text += (
            " The model does not know places more than "
            f"{_distance(fitted, limits['distance'])} from a training row."
        )
    if (clock := fitted.schema.clock) is not None:
        text += (
            " It was not tested for dates after "
            f"{clock.describe(clock.last + fitted.support.max_horizon)}."
        )
    if is_supported.all():
        return Section("Support", [text, "Every one of these rows is supported."])
    finding = (
        f"{np.sum(~is_supported):,} of {len(table):,} rows are unlike those that the "
        "model was tested on, and their errors may be larger."
    )
    kinds = _kinds(evidence, is_supported)
    if n_far := np.sum(table["distance"] > limits["distance"]):
        kinds.append(f"{n_far:,} are too far away")
    if n_late := np.sum(table.get("time_ahead", 0) > limits.get("time_ahead", 0)):
        kinds.append(f"{n_late:,} are too late")
    if kinds:
        finding += f" Of those, {'; '.join(kinds)}."
    where = "They are orange on the map."
    if labels is not None:
        shares = pd.Series(~is_supported).groupby(labels).mean()
        where += (
            f" Region {shares.idxmax()} has the largest share of them, "
            f"{shares.max():.0%}."
        )
    picture = Picture.of(
        "A map of the support", lambda ax: draw_support(ax, table), MAP
    )
    return Section("Support", [text, f"{finding} {where}", picture], [Finding(finding)])


def ground_sections(
    evidence: Evidence, ratios: Ratios | None, n_regions: int | None, compactness: float
) -> list[Section | None]:
    """Those that the model and the rows allow."""
    section = labels = None
    if evidence.fitted.schema.geographies:
        n_sites = len(atlas_of(evidence.fitted, None).ground[0])
        regions = inspection.regions(
            evidence.model,
            evidence.X,
            n_regions and min(n_regions, n_sites),
            compactness=compactness,
            y=evidence.y,
            output=evidence.output,
        )
        if shapes := geometry_columns(evidence.X):
            labels = region_of(gpd.GeoSeries(evidence.X[shapes[0]]), regions)
        section = regions_section(evidence, regions, labels, ratios)
    return [section, residuals_section(evidence), support_section(evidence, labels)]
