"""Older model files, rewritten as the JSON of today's version.

Stored arrays are referred to, not copied. A new one stands in the JSON as it is.
"""

from collections.abc import Callable

import numpy as np

from ggspatial.model.file.entry_types import Entry, Get, record, records
from ggspatial.model.file.kriging_migrations import field_from_2, kriging_from_3


def _schema_from_1(schema: Entry) -> Entry:
    """Version 1 kept no training rows, so the checks that need them are skipped."""
    fields = schema["fields"]
    for feature in fields["features"]:
        feature["fields"] |= {"unknown_share": None, "ordinary": None}
    for layer in fields["layers"]:
        locator = layer["fields"]["locate"]
        if locator["record"] == "NodeIds":
            locator["fields"]["trained"] = None
    return record("Schema", **fields, fingerprints=None, clock=None, groups=None)


def _calibration_from_1(calibration: Entry, link: str, get: Get) -> Entry:
    """Version 1 kept only the sizes of residuals, not how they grow with distance."""
    fields = calibration["fields"]
    spread = fields["spread"]["fields"]
    (baseline,) = get(spread.pop("baseline")["array"]).tolist()
    spread["n_outputs"] = 1
    return record(
        "Calibration",
        **fields,
        baseline=baseline,
        is_signed=False,
        growth=None,
        n_groups=0,
        is_non_negative=link == "log",
    )


def _from_1(fitted: Entry, get: Get) -> Entry:
    """The forest, which held the baseline, becomes the only term."""
    old = fitted["fields"]
    forest = old["forest"]
    baseline = forest["fields"].pop("baseline")
    forest["fields"]["n_outputs"] = len(get(baseline["array"]))
    return record(
        "Fitted",
        schema=_schema_from_1(old["schema"]),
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
        calibration=old["calibration"]
        and _calibration_from_1(old["calibration"], old["link"], get),
        support=None,
        reading={"mapping": []},
    )


def _support_from_2(support: Entry, schema: Entry) -> None:
    """The first date is the clock's, and the axes say which features matter."""
    clock = schema["clock"]
    support["fingerprints"] = None
    support["footprint"]["fields"]["first"] = clock and clock["fields"]["first"]
    for axis in (entry["fields"] for entry in support["axes"]):
        feature = schema["features"][axis["column"]]["fields"]
        if axis["weight"] >= 0.1 and feature["unknown_share"] == 0:
            schema["required_features"].append(axis["column"])


def _from_2(fitted: Entry, get: Get) -> Entry:
    """Version 2 kept less about its errors and its training rows."""
    fields = fitted["fields"]
    schema = fields["schema"]["fields"]
    schema["required_features"] = []
    fields["held_out"]["fields"] |= {"identities": None, "folds": None}
    fields["correlation"] = None
    if fields["support"]:
        _support_from_2(fields["support"]["fields"], schema)
    if fields["calibration"]:
        fields["calibration"]["fields"] |= {
            "counting": None,
            "is_of_whole_counts": False,
        }
        if growth := fields["calibration"]["fields"]["growth"]:
            growth["fields"]["passing"] = growth["fields"]["horizon"] / 20 or 1.0
    for term in fields["terms"]:
        if term["record"] == "TrendTerm":
            term["fields"]["trend"]["fields"]["error_basis"] = None
        if term["record"] == "FieldTerm":
            field_from_2(term["fields"]["field"]["fields"], get)
            term["fields"]["fields"] = [term["fields"].pop("field")]
    return fitted


# By record, each new field's value that leaves an older model's answers as they were.
_ADDED_IN_4: dict[str, Entry] = {
    "Trend": {"residuals": None},
    "Calibration": {"dispersion": None, "mean_error": None},
    "Response": {"is_clipped": False},
    "Growth": {"gap_ranges": np.empty(0), "gap_sizes": np.empty(0)},
    "Feature": {"time_zone": "UTC"},
    "Fitted": {"own_sales": None, "screening": None},
    "Geography": {"wander": 0.0},
}


def _from_3(fitted: Entry, get: Get) -> Entry:
    """Version 3 lacked some fields, and had a hash that gave each response back."""
    for fields in records(fitted, "Identities"):
        del fields["with_responses"]
    kriging_from_3(fitted, get)
    for name, added in _ADDED_IN_4.items():
        for fields in records(fitted, name):
            fields |= added
    return fitted


# From each version to the next.
MIGRATIONS: dict[int, Callable[[Entry, Get], Entry]] = {
    1: _from_1,
    2: _from_2,
    3: _from_3,
}
