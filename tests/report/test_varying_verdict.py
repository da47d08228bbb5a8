"""The table, the map and the chart agree on which effects vary with place."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from ggspatial import inspection, plot
from ggspatial.estimators.base import fitted_of
from ggspatial.plot.effect_content import _variation
from ggspatial.report.effects import _rates_table


@pytest.mark.parametrize(
    ("p_varies", "varies"), [(0.004, True), (0.02, False), (np.nan, False)]
)
def test_one_rule_says_whether_an_effect_varies(
    p_varies, varies, committee, sales, monkeypatch
):
    sizes = {"estimate": 0.2, "lower": 0.1, "upper": 0.3, "p_value": 0.0}
    words = {"change": "Age +1", "size": "+20%", "interval": "+10% to +30%"}
    row = {"feature": "age", "level": None, "p_varies": p_varies} | sizes | words
    table = pd.DataFrame([row])
    monkeypatch.setattr(inspection, "average_effects", lambda *_, **__: table)
    ax = plot.average_effects(committee, sales.X, sales.y, ax=Figure().subplots())
    assert ("vary with place" in ax.get_xlabel()) == varies
    assert ("yes" in _rates_table(table, None).to_numpy()) == varies
    unmapped = pd.DataFrame({"age_differs": [False]})
    verdict = _variation(fitted_of(committee), "age", table.iloc[0], unmapped).verdict
    assert verdict.startswith("This effect") == varies
