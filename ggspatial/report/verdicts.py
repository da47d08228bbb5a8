"""The lines of a ratio study, as a page's tables and sentences."""

import numpy as np
import pandas as pd

from ggspatial.model.ratios import RANGES
from ggspatial.report.sections import Finding
from ggspatial.validation.standard import EXTREME, MIN_SALES, VERTICAL

STATISTICS = {
    "median_ratio": ("Median ratio", "the level of the values", "{:,.3f}"),
    "cod": ("COD", "their scatter, in percent", "{:,.1f}"),
    "prd": ("PRD", "above 1, cheap homes are overvalued", "{:,.3f}"),
    "prb": ("PRB", "the change in ratio as value doubles", "{:+,.3f}"),
    "mki": ("MKI", "below 1, cheap homes are overvalued", "{:,.3f}"),
}
STARS = (
    "Each group is trimmed by itself. A star marks a statistic whose whole 95% "
    "interval misses the standard."
)


def _result(study: pd.Series, name: str, ranges: dict[str, tuple[float, float]]) -> str:
    """A statistic that is out of range passes if its interval reaches the range."""
    if pd.isna(is_met := study.get(f"{name}_met")):
        return "no verdict"
    least, most = ranges[name]
    if least <= study[name] <= most and is_met:
        return "pass"
    return "within chance" if is_met else "fail"


def standard_table(study: pd.Series, cod_range: tuple[float, float]) -> pd.DataFrame:
    """Each statistic that is defined beside its standard."""
    ranges = RANGES | {"cod": cod_range}
    lines = {}
    for name, (title, meaning, form) in STATISTICS.items():
        if np.isnan(study[name]):
            continue
        ends = [form.format(study[f"{name}_{end}"]) for end in ("lower", "upper")]
        lines[title] = {
            "Result": _result(study, name, ranges),
            "Value": form.format(study[name]),
            "95% interval": " to ".join(ends),
            "Standard": "{:g} to {:g}".format(*ranges[name]) if name in ranges else "",
            "Untrimmed": form.format(study[f"{name}_untrimmed"]),
            "What it measures": meaning,
        }
    return pd.DataFrame.from_dict(lines, orient="index")


def _titles(names: list[str]) -> str:
    return ", ".join(STATISTICS[name][0] for name in names)


def too_few(n_sales: int) -> Finding:
    """In place of a verdict."""
    return Finding(
        f"A ratio study needs {MIN_SALES} sales to judge, and has {n_sales}."
    )


def verdict(
    subject: str, study: pd.Series, cod_range: tuple[float, float], remedy: str = ""
) -> Finding:
    """On the values that `subject` names. `remedy` is for regressive ones."""
    if pd.isna(study.median_ratio_met):
        return too_few(study.n + study.n_trimmed)
    ranges = RANGES | {"cod": cod_range}
    tests = [name for name in ranges if pd.notna(study[f"{name}_met"])]
    failed = [name for name in tests if not study[f"{name}_met"]]
    on_sales = f"of the IAAO's tests, on {study.n:,} sales"
    unproven = [
        name for name in tests if _result(study, name, ranges) == "within chance"
    ]
    text = f"{subject} pass {len(tests) - len(unproven)} of {len(tests)} {on_sales}."
    if failed:
        text = f"{subject} fail {len(failed)} of {len(tests)} {on_sales}: "
        text += f"{_titles(failed)}."
    too_low = [name for name in failed if study[name] < ranges[name][0]]
    too_high = [name for name in failed if study[name] > ranges[name][1]]
    if unproven:
        text += f" Out of range, but by no more than chance: {_titles(unproven)}."
    if not set(VERTICAL) & set(tests):
        text += " The prices lie in too narrow a band to test vertical equity."
    if "cod" in too_low:
        text += " So low a COD suggests sales chasing, unless the homes are very alike."
    if "prd" in too_high or "prb" in too_low:
        text += f" Cheap homes are valued too high beside dear ones.{remedy}"
    if failed:
        return Finding(text, "fail")
    return Finding(text, "" if unproven else "pass")


def method(study: pd.Series) -> str:
    """How the study was made."""
    return (
        "The study follows the Standard on Ratio Studies (2013) of the International "
        "Association of Assessing Officers (IAAO). It trims ratios more than "
        f"{EXTREME:g} interquartile ranges beyond the quartiles, up to a tenth of "
        f"them: here {study.n_trimmed:,} of {study.n + study.n_trimmed:,}. A test "
        "fails when its whole interval misses the range. The modified Kakwani index "
        "(MKI) is not one of its tests."
    )


def groups_table(groups: pd.DataFrame, tests: list[str]) -> pd.DataFrame:
    """A line on each group. Vertical equity is given only where it has a verdict."""
    table = pd.DataFrame({"Sales": groups.n.map("{:,}".format)})
    for name in tests:
        title, _, form = STATISTICS[name]
        cells = []
        for value, is_met in zip(groups[name], groups[f"{name}_met"], strict=True):
            if pd.isna(is_met):
                cells.append("" if name in VERTICAL else form.format(value))
            else:
                cells.append(form.format(value) + ("" if is_met else " *"))
        if any(cells):
            table[title] = cells
    return table


def failing_groups(groups: pd.DataFrame, tests: list[str]) -> list[str]:
    """The labels of those that fail one of the tests."""
    verdicts = groups[[f"{name}_met" for name in tests]].astype("boolean")
    return list(map(str, groups.index[~verdicts.all(axis=1)]))
