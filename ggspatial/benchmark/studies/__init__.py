"""Measurements other than the two tables.

A study is a function that yields the rows of a table.
"""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from ggspatial._atomic import atomic_path
from ggspatial.benchmark.markdown import as_markdown
from ggspatial.benchmark.studies import (
    ablation,
    claims,
    coefficients,
    frontier,
    intervals,
    modelling,
    regions,
    responses,
    scale,
    speed,
    structure,
    surveys,
    time,
    totals,
    valuation,
)
from ggspatial.benchmark.tables import choose

STUDIES = {
    study.__name__: study
    for study in (
        claims.claims,
        structure.layers,
        structure.barriers,
        structure.pm10,
        structure.umap,
        regions.borders,
        regions.regions,
        coefficients.coefficients,
        coefficients.many_coefficients,
        ablation.ablation,
        modelling.losses,
        responses.responses,
        surveys.surveys,
        surveys.years,
        intervals.intervals,
        intervals.widths,
        totals.totals,
        totals.exceedance,
        totals.million_totals,
        valuation.screening,
        valuation.equity,
        valuation.rolls,
        valuation.report,
        time.forward,
        time.index,
        frontier.frontier,
        modelling.intensity,
        speed.speed,
        speed.king_county,
        speed.startup,
        scale.scaling,
        scale.assessor,
        scale.building,
        scale.growth,
        scale.rasters,
        speed.defaults,
        speed.traversals,
        scale.dask,
    )
}


def run_studies(
    names: Sequence[str], output: str | os.PathLike[str] = "benchmark-results"
) -> dict[str, pd.DataFrame]:
    """Run and print studies, or ``["all"]``; write ``output/NAME.md`` and ``.csv``."""
    tables = {}
    for name in choose(None if "all" in names else names, STUDIES, "study"):
        Path(output).mkdir(parents=True, exist_ok=True)
        tables[name] = pd.DataFrame(list(tqdm(STUDIES[name](), name, unit=" rows")))
        with atomic_path(Path(output) / f"{name}.md") as scratch:
            scratch.write_text(as_markdown(tables[name]), encoding="utf-8")
            tables[name].to_csv(scratch.with_suffix(".csv"), index=False)
            if name == "frontier":
                frontier.draw(tables[name], scratch.with_suffix(".png"))
        print(as_markdown(tables[name]))
    return tables
