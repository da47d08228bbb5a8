"""Older model files, rewritten as the JSON of today's version.

Stored arrays are referred to, not copied. A new one stands in the JSON as it is.
"""

import numpy as np

from ggspatial.model.file.entry_types import Entry, Get, record, records
from ggspatial.model.file.kriging_migrations import field_from_2, kriging_from_3

# By the version that lacks them, and by record: new fields, with the values that leave
# an older model's answers as they were.
_ADDED_AFTER: dict[int, dict[str, Entry]] = {
    1: {
        "Feature": {"unknown_share": None, "ordinary": None},
        "NodeIds": {"trained": None},
        "Schema": {"fingerprints": None, "clock": None, "groups": None},
        "Calibration": {"is_signed": False, "growth": None, "n_groups": 0},
    },
    2: {
        "Fitted": {"correlation": None},
        "HeldOut": {"identities": None, "folds": None},
        "Support": {"fingerprints": None},
        "Calibration": {"counting": None, "is_of_whole_counts": False},
        "Trend": {"error_basis": None},
        "Field": {"timeline": None, "row_times": None, "noises": None},
    },
    3: {
        "Trend": {"residuals": None},
        "Calibration": {"dispersion": None, "mean_error": None},
        "Response": {"is_clipped": False},
        "Growth": {"gap_ranges": np.empty(0), "gap_sizes": np.empty(0)},
        "Feature": {"time_zone": "UTC"},
        "Fitted": {"own_sales": None, "screening": None},
        "Geography": {"wander": 0.0},
    },
}


def _from_1(fitted: Entry, get: Get) -> Entry:
    """The forest, which held the baseline, becomes the only term."""
    old = fitted["fields"]
    forest = old["forest"]
    baseline = forest["fields"].pop("baseline")
    forest["fields"]["n_outputs"] = len(get(baseline["array"]))
    for calibration in records(fitted, "Calibration"):
        spread = calibration["spread"]["fields"]
        (calibration["baseline"],) = get(spread.pop("baseline")["array"]).tolist()
        spread["n_outputs"] = 1
        calibration["is_non_negative"] = old["link"] == "log"
    return record(
        "Fitted",
        schema=old["schema"],
        response=record(
            "Response",
            name=old["target"],
            link=old["link"],
            log_target=old["log_target"],
            classes=old["classes"],
        ),
        baseline=baseline,
        terms=[record("ForestTerm", forest=forest)],
        held_out=record(
            "HeldOut",
            raw=old["held_out_raw"],
            score=old["held_out_score"],
            curves=old["curves"],
            errors=None,
        ),
        calibration=old["calibration"],
        support=None,
        reading={"mapping": []},
    )


def _from_2(fitted: Entry, get: Get) -> Entry:
    """The first date is the clock's, and the support says which features matter."""
    schema = fitted["fields"]["schema"]["fields"]
    schema["required_features"] = []
    for axis in records(fitted, "Axis"):
        feature = schema["features"][axis["column"]]["fields"]
        if axis["weight"] >= 0.1 and feature["unknown_share"] == 0:
            schema["required_features"].append(axis["column"])
    for footprint in records(fitted, "Footprint"):
        footprint["first"] = schema["clock"] and schema["clock"]["fields"]["first"]
    for growth in records(fitted, "Growth"):
        growth["passing"] = growth["horizon"] / 20 or 1.0
    for term in records(fitted, "FieldTerm"):
        field_from_2(term["field"]["fields"], get)
        term["fields"] = [term.pop("field")]
    return fitted


def _from_3(fitted: Entry, get: Get) -> Entry:
    """Version 3 had a hash that gave each response back."""
    for fields in records(fitted, "Identities"):
        del fields["with_responses"]
    kriging_from_3(fitted, get)
    return fitted


def migrated(fitted: Entry, version: int, get: Get) -> Entry:
    """The entry of a model in this version, as it is in the next."""
    fitted = {1: _from_1, 2: _from_2, 3: _from_3}[version](fitted, get)
    for name, added in _ADDED_AFTER[version].items():
        for fields in records(fitted, name):
            fields |= added
    return fitted
