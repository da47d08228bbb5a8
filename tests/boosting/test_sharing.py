from concurrent.futures import Future

import numpy as np
import pytest

from ggspatial import GGBoostClassifier, GGForestRegressor, datasets
from ggspatial._kernel import kernel
from ggspatial.boosting import grower, mailboxes, workspace
from ggspatial.forest.codes import Binnings, Codes


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(workspace, "SHARD_UPDATES", 1)


@pytest.fixture
def helpers(monkeypatch):
    """The futures of the helpers that are called."""
    called = []
    in_background = grower.in_background

    def record(*arguments):
        called.append(in_background(*arguments))
        return called[-1]

    monkeypatch.setattr(grower, "in_background", record)
    return called


def scores(model, X, y, n_jobs):
    return model.set_params(n_jobs=n_jobs).fit(X, y).predict_raw(X)


def test_helpers_change_no_tree_and_leave_afterwards(
    quick, sales, small_shards, helpers
):
    classes = np.digitize(sales.y, [12.8, 13.2])
    for model, y in [
        (quick(), sales.y),
        (quick(kind=GGBoostClassifier), classes),
        (GGForestRegressor(n_estimators=5, random_state=0), sales.y),
    ]:
        alone = scores(model, sales.X, y, 1)
        np.testing.assert_array_equal(scores(model, sales.X, y, 16), alone)
    assert helpers
    for helper in helpers:
        helper.result(timeout=60)


def test_the_leader_makes_the_passes_of_helpers_that_never_come(
    quick, sales, small_shards, monkeypatch
):
    alone = scores(quick(), sales.X, sales.y, 1)
    monkeypatch.setattr(grower, "in_background", lambda *_: Future())
    np.testing.assert_array_equal(scores(quick(), sales.X, sales.y, 3), alone)


def test_each_offer_goes_to_a_helper_or_back_to_the_leader_but_not_to_both():
    @kernel
    def share(boxes):
        too_early = mailboxes.claim_soon(boxes[1])
        mailboxes.post(boxes)
        in_time = mailboxes.claim_soon(boxes[1])
        mailboxes.finish(boxes[1])
        taken_back = mailboxes.next_unclaimed(boxes)
        too_late = mailboxes.claim_soon(boxes[2])
        return too_early, in_time, taken_back, too_late, mailboxes.next_unclaimed(boxes)

    assert share(mailboxes.allocate_mailboxes(3)) == (False, True, 2, False, -1)


def test_narrowed_codes_give_every_row_the_same_cells(rng):
    codes = Codes(
        rng.integers(9, size=(2, 50), dtype=np.uint8),
        rng.integers(1000, size=(2, 50), dtype=np.uint32),
    )
    n_cells = [9, 256, 257, 40, 9]
    tables = [np.arange(1000, dtype=np.uint16) % count for count in n_cells]
    tables[0] = tables[4] = np.empty(0, np.uint16)
    binnings = Binnings.of([1, 2, 3, 3, 0], n_cells, tables)
    new_codes, new_binnings = binnings.narrowed_codes(codes), binnings.narrowed()
    assert len(new_codes.narrow) == 4
    for row in range(50):
        np.testing.assert_array_equal(
            new_binnings.cells_of(new_codes, row), binnings.cells_of(codes, row)
        )


def test_looking_cells_up_for_each_tree_grows_the_same_trees(quick, monkeypatch):
    data = datasets.make_sales(1500, random_state=0)
    kept = scores(quick(max_bins=400), data.X, data.y, 1)
    monkeypatch.setattr(workspace, "NARROWED_BYTES", 0)
    np.testing.assert_array_equal(scores(quick(max_bins=400), data.X, data.y, 1), kept)
