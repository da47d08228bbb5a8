"""The pull of a parcel's own sales on its raw score.

Kriging's is exact. The trees' is what they add beyond the member that never saw the
sale. A sale that no member held out has its pull on the trees estimated at the fit.
"""

from dataclasses import dataclass

import numpy as np

from ggspatial._checks import are_indices, require
from ggspatial._threads import ThreadPool
from ggspatial.forest.codes import Codes
from ggspatial.forest.forest import Forest
from ggspatial.forest.routing import sum_trees
from ggspatial.kriging.field import Field
from ggspatial.model.parcels.leaving_out import influence
from ggspatial.model.parcels.linkage import Links, Register
from ggspatial.model.schema.rows import Rows


def member_scores(
    forest: Forest, n_members: int, codes: Codes, threads: ThreadPool
) -> np.ndarray:
    """What each member's trees would add by themselves, of shape (members, rows)."""
    trees = forest.trees
    sums = [
        sum_trees(forest, trees[trees["member"] == member], codes, threads)[0]
        for member in range(n_members)
    ]
    return n_members * np.array(sums)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OwnSales:
    """The training sales, and how to take each out of a score. It holds no price."""

    register: Register
    # Each member's baseline, less their mean. Empty unless they held out training rows.
    member_baselines: np.ndarray
    # Of each sale in the register:
    members: np.ndarray  # the one that held it out, or -1
    field_rows: np.ndarray  # its position among kriging's rows, or -1
    pulls: np.ndarray  # what those two leave to be taken out

    def _on_trees(
        self, forest: Forest, rows: Rows, links: Links, threads: ThreadPool
    ) -> np.ndarray:
        """A member that lacks a sale falls short, by its pull, of those with all."""
        n_members = len(self.member_baselines)
        links = links.take(self.members[links.sale] >= 0)
        if not len(links.sale):
            return np.zeros(rows.n_rows)
        scores = member_scores(forest, n_members, rows.codes, threads)
        scores += self.member_baselines[:, None]
        lacks_sale = np.zeros(scores.shape, bool)
        lacks_sale[self.members[links.sale], links.parcel] = True
        has_all = ~lacks_sale | lacks_sale.all(axis=0)
        with_all = scores.mean(axis=0, where=has_all)
        without_any = with_all - np.sum(with_all - scores, axis=0, where=lacks_sale)
        return scores.mean(axis=0) - without_any

    def on_scores(
        self,
        forest: Forest,
        fields: list[Field],
        rows: Rows,
        links: Links,
        threads: ThreadPool,
    ) -> np.ndarray:
        """What the linked sales add to each row's raw score."""
        total = np.zeros(rows.n_rows)
        sold, parcel = np.unique(links.parcel, return_inverse=True)
        rows = rows.take(sold)
        links = Links(parcel, links.sale)
        total[sold] = np.bincount(parcel, self.pulls[links.sale], len(sold))
        total[sold] += self._on_trees(forest, rows, links, threads)
        kriged = links.take(self.field_rows[links.sale] >= 0)
        if len(kriged.sale):
            (field,) = fields
            total[sold] += influence(
                field,
                field.points(rows.codes, rows.positions, rows.times),
                rows.codes.column(field.place),
                (kriged.parcel, self.field_rows[kriged.sale]),
                threads,
            )
        return total

    def check(self, fields: list[Field]) -> None:
        """Raise ValueError unless this is safe for a model with these fields."""
        can_leave_out = len(fields) == 1 and fields[0].noises is not None
        n_kriged = len(fields[0].sites) if can_leave_out else 0
        require(are_indices(self.field_rows + 1, n_kriged + 1), "sales")
        require(are_indices(self.members + 1, len(self.member_baselines) + 1), "sales")
        require(not np.isinf(self.register.positions).any(), "sales")
