"""Every interval, chance, band and verdict, measured on data whose truth is known."""

from ggspatial.benchmark.studies.claims import (
    borders,
    diagnostics,
    effects,
    grid_totals,
    indices,
    predictions,
    ratios,
    rolls,
    screening,
    totals,
)
from ggspatial.benchmark.studies.claims.claim import Simulation
from ggspatial.benchmark.studies.measuring import Rows

SIMULATIONS: list[Simulation] = [
    predictions.responses,
    predictions.rates,
    predictions.classes,
    predictions.rare_events,
    totals.totals_and_draws,
    grid_totals.grid_intervals,
    grid_totals.grid_invariance,
    rolls.sold_and_unsold,
    screening.non_market_sales,
    screening.suspects,
    ratios.fair_rolls,
    ratios.price_bands,
    ratios.unfair_rolls,
    ratios.carried_levels,
    diagnostics.residual_patterns,
    diagnostics.held_out_patterns,
    diagnostics.calibration_bars,
    diagnostics.sales_chasing,
    diagnostics.variogram_ranges,
    indices.market_bands,
    indices.regional_bands,
    indices.carried_zones,
    indices.drift_marks,
    borders.given_border_tests,
    borders.given_border_intervals,
    borders.false_borders,
    borders.planted_borders,
    borders.plain_borders,
    borders.planted_regions,
    borders.effect_intervals,
    effects.coefficient_bands,
    effects.constant_effects,
    effects.maps_of_halves,
]


def claims() -> Rows:
    """Each claim's stated rate, and the rate measured on simulated data."""
    for simulate in SIMULATIONS:
        for claim in simulate():
            yield {
                "claim": claim.claim,
                "simulated truth": claim.truth,
                "stated": claim.stated,
                "measured": round(claim.measured, 3),
                "accepted": f"{claim.least:g} to {claim.most:g}",
                "holds": "yes" if claim.holds else "NO",
            }
