"""Numbers and errors in plain words, for pages and the command line."""

import numpy as np
import pandas as pd

from ggspatial.model.fitted import Fitted

USES = {
    "random rows": "on random rows",
    "known places": "at known places",
    "new places": "at new places",
    "new areas": "in new areas",
    "later dates": "at later dates",
}


def amount(value: float) -> str:
    """A number as a reader would write it."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def heading(name: object) -> str:
    """A column's name as a reader would write it."""
    words = str(name).replace("_", " ")
    return words[:1].upper() + words[1:]


def exceedance_name(threshold: float) -> str:
    """Of the column or band of probabilities above a threshold."""
    return f"probability_above_{threshold:.15g}"


def error_texts(fitted: Fitted) -> pd.DataFrame:
    """The table of held-out errors as text, with headings that a reader can follow."""
    errors = pd.DataFrame.from_dict(fitted.held_out.errors or {}, orient="index")
    metres = " m" * fitted.schema.is_in_metres
    of_logs = " of logs" * fitted.response.is_logged
    forms = {
        "n_rows": ("rows", lambda count: f"{count:,.0f}"),
        "distance": (
            "nearest known",
            lambda distance: amount(float(f"{distance:.2g}")) + metres,
        ),
        "accuracy": ("accuracy", lambda share: f"{share:.1%}"),
        "log_loss": ("log loss", lambda loss: f"{loss:.3f}"),
        "median_percent": ("median error", lambda percent: f"{percent:.1f}%"),
        "mae": ("mean abs. error", amount),
        "r2": ("R squared" + of_logs, lambda r2: f"{r2:.3f}"),
    }
    if fitted.schema.place is None:
        del forms["distance"]
    texts = {
        heading: errors[name].map(form, na_action="ignore").fillna("")
        for name, (heading, form) in forms.items()
        if name in errors and not np.isnan(errors[name]).all()
    }
    return pd.DataFrame(texts).rename(index=USES)
