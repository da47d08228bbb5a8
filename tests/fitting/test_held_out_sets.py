import numpy as np

from ggspatial.fitting.held_out_sets import Use, plan_validation_splits
from ggspatial.fitting.units import RowUnits


def test_validation_splits_hide_all_later_rows_and_whole_groups(dated_model, dated):
    _, rows = dated_model._encode(dated.X)
    each = np.arange(1500)
    groups = each % 100
    cutoff = np.median(rows.times)
    units = RowUnits(groups, each, each)
    *_, later = plan_validation_splits(
        rows, units, each, cutoff, 6, np.random.default_rng(0)
    )
    np.testing.assert_array_equal(later.unseen, each[rows.times > cutoff])
    assert (later.uses == Use.LATER_DATES).all()
    units = RowUnits(each // 2, each, each)
    for split in plan_validation_splits(
        rows, units, each, None, 6, np.random.default_rng(0)
    ):
        in_areas = split.scored[split.uses == Use.NEW_AREAS]
        assert np.isin(in_areas ^ 1, split.unseen).all()
