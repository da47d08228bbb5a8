"""A new index beside the one that was last published."""

from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from ggspatial._warnings import warn
from ggspatial.layers.columns import match

BOUNDED = ["index", "lower", "upper"]
AT_BASE = 0.051  # a published index is this near to 100 at its base, though rounded
Values = TypeVar("Values", pd.Series, pd.DataFrame)


def _keys(index: pd.Index) -> np.ndarray:
    """Each row's region as text, which is how a file holds it."""
    regions = index.to_frame(index=False).iloc[:, :-1].astype(object)
    texts = regions.where(regions.notna(), "").astype(str)
    return np.array([", ".join(row) for row in texts.to_numpy()], object)


def _respelled(old: pd.Series, new: pd.Index) -> pd.Series:
    """Labels as the new index spells them, if a spreadsheet dropped leading zeros."""
    spellings = pd.Series(new.dropna().unique(), dtype=object)
    unpadded = spellings.astype(str).str.replace(r"^0+(?=\d+$)", "", regex=True)
    is_clear = ~unpadded.duplicated(keep=False)
    found = match(old, pd.Index(unpadded[is_clear], dtype=object))
    known = np.array([*spellings[is_clear], None], object)
    return old.astype(object).mask(found >= 0, known[found]).infer_objects()


class Published(NamedTuple):
    """The periods that an earlier table had sales for."""

    table: pd.DataFrame
    is_logarithmic: bool

    @classmethod
    def of(
        cls, previous: object, labels: pd.Index, periods: pd.Index, is_logarithmic: bool
    ) -> "Published":
        """From a table of `price_index`, whose labels may have become columns.

        `labels` are the new table's.
        """
        names = list(labels.names)
        if not isinstance(previous, pd.DataFrame):
            raise ValueError("previous must be an earlier table of price_index")
        table = previous.reset_index(drop="period" not in previous.index.names)
        if lacking := [name for name in [*names, "index"] if name not in table]:
            raise ValueError(
                f"the previous index has no column {lacking[0]!r}; it must be an "
                "earlier table of the index, by the same regions"
            )
        if "extrapolated" in table:
            table = table[~table["extrapolated"].fillna(False).astype(bool)]
        if isinstance(periods, pd.DatetimeIndex):
            table = table.assign(period=pd.to_datetime(table["period"]))
        table = table.astype({"period": periods.dtype, "index": float})
        for name in names[:-1]:
            table[name] = _respelled(table[name], labels.get_level_values(name))
        table = table.set_index(names)
        if table.index.has_duplicates:
            raise ValueError(
                "the previous index has several rows for one period; it must be by "
                "the same regions as this one"
            )
        is_unusable = ~(table["index"] > (0 if is_logarithmic else -np.inf))
        if is_unusable.any():
            raise ValueError(
                f"the previous index is blank or not positive in {is_unusable.sum():,} "
                f"rows (first: {table.index[is_unusable][0]})"
            )
        published = cls(table, is_logarithmic)
        published._check_periods(periods)
        return published

    @property
    def periods(self) -> pd.Index:
        return self.table.index.get_level_values("period")

    def _check_periods(self, periods: pd.Index) -> None:
        theirs = self.periods.unique().sort_values()
        if len(theirs) and theirs[-1] > periods[-1]:
            raise ValueError(
                f"the previous index runs to {theirs[-1]}, and the model's sales only "
                f"to {periods[-1]}; give an earlier index, or a later model"
            )
        shared = theirs[theirs >= periods[0]]
        ours = periods[(periods >= shared.min()) & (periods <= shared.max())]
        if not len(shared) or not shared.equals(ours):
            raise ValueError(
                "the previous index and the model have no run of periods in common; "
                "their periods must overlap, and be of one length"
            )

    def base(self, periods: pd.Index) -> np.ndarray:
        """Its base among these periods, or else the first that both have."""
        origin = 100 * self.is_logarithmic
        tolerance = AT_BASE if self.is_logarithmic else 1e-9
        by_region = self.table["index"].set_axis(
            [_keys(self.table.index), self.periods]
        )
        values = by_region.unstack(0).reindex(periods).dropna(how="all")
        # An index can pass 100 at another time, but only at its base is it certain.
        widths = self.table.get("upper", self.table["index"]) - self.table["index"]
        is_certain = widths.groupby(self.periods).max()[values.index] <= tolerance
        candidates = [values.loc[[period]] for period in values.index[is_certain]]
        for length in "YQ" if isinstance(periods, pd.DatetimeIndex) else "":
            spans = values.groupby(values.index.to_period(length))
            candidates += [part for _, part in spans]
        for part in candidates:
            if (part.mean() - origin).abs().max() <= tolerance:
                return periods.get_indexer(part.index)
        return periods.get_indexer(values.index[:1])

    def _gap(self, values: pd.Series, others: pd.Series) -> pd.Series:
        """On the raw scale."""
        return np.log(values / others) if self.is_logarithmic else values - others

    def _moved(self, values: Values, gaps: pd.Series) -> Values:
        if self.is_logarithmic:
            return values.mul(np.exp(gaps), axis=0)
        return values.add(gaps, axis=0)

    def _beside(self, table: pd.DataFrame, base: pd.Index) -> pd.Series:
        """The published value for each row of a new table, or a blank."""
        if not base.isin(self.periods).any():
            raise ValueError("base must lie among the periods of the previous index")
        keys = [_keys(table.index), table.index.get_level_values("period")]
        old = self.table["index"].set_axis([_keys(self.table.index), self.periods])
        old = old.reindex(pd.MultiIndex.from_arrays(keys)).set_axis(table.index)
        if old.isna().all():
            raise ValueError("the previous index has none of these regions")
        if new := sorted(set(keys[0]) - set(_keys(self.table.index))):
            warn(
                "new regions",
                f"the previous index lacks {len(new):,} of the regions, which start "
                f"afresh (first: {new[0]!r})",
            )
        return old

    def _gaps_at(self, old: pd.Series, new: pd.Series, base: pd.Index) -> pd.Series:
        """For each row, how far its region's published base lies above its new one."""
        is_base = new.index.get_level_values("period").isin(base) & old.notna()
        keys = _keys(new.index)
        old_means = old.where(is_base).groupby(keys).transform("mean")
        new_means = new.where(is_base).groupby(keys).transform("mean")
        return self._gap(old_means, new_means).fillna(0)

    def compared(
        self, table: pd.DataFrame, base: pd.Index, is_base_given: bool
    ) -> pd.DataFrame:
        """With ``previous`` and ``revision``, on the published base or on a new one."""
        old = self._beside(table, base)
        gaps = self._gaps_at(old, table["index"], base)
        table = table.copy()
        if is_base_given:
            old = self._moved(old, -gaps)
        else:
            table[BOUNDED] = self._moved(table[BOUNDED], gaps)
        revisions = self._gap(table["index"], old)
        if self.is_logarithmic:
            revisions = 100 * np.expm1(revisions)
        return table.assign(previous=old, revision=revisions)

    def chained(
        self, table: pd.DataFrame, base: pd.Index, is_base_given: bool
    ) -> pd.DataFrame:
        """The published rows, and then later ones that move as the new index does.

        A later band is the new index's own, widened if need be to hold the value.
        """
        old = self._beside(table, base)
        gaps = self._gaps_at(old, table["index"], base)
        if is_base_given and gaps.abs().max() > AT_BASE / 100:
            raise ValueError(
                "the previous index has another base, which chaining keeps; "
                "leave base out"
            )
        table = table.copy()
        table[BOUNDED] = self._moved(table[BOUNDED], gaps)
        keys = _keys(table.index)
        links = self._gap(old, table["index"]).groupby(keys).transform("last")
        is_later = old[::-1].groupby(keys[::-1]).ffill()[::-1].isna()
        table["index"] = self._moved(table["index"], links.fillna(0))
        table["lower"] = np.minimum(table["lower"], table["index"])
        table["upper"] = np.maximum(table["upper"], table["index"])

        history = self.table.reindex(columns=table.columns).assign(extrapolated=False)
        both = pd.concat([history, table[is_later]])
        regions = pd.Index(np.append(keys, _keys(both.index))).unique()
        order = regions.get_indexer(_keys(both.index))
        return both.iloc[np.lexsort([both.index.get_level_values("period"), order])]
