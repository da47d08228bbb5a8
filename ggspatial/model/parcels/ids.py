"""Ids that are the same whatever their punctuation, case and leading zeros."""

import re

import numpy as np
import pandas as pd

from ggspatial.layers.columns import as_text
from ggspatial.model.hashing import first_positions

N_SPELLINGS = 3
BLANK = 0
PARTS = re.compile(r"[^\W\d_]+|\d+")
WHOLE_DECIMAL = re.compile(r"(\d+)\.0")  # an integer that has been through a float


def _spellings(text: str) -> tuple[str, str, str]:
    """As written; part by part, without leading zeros; and run together."""
    text = text.strip()
    decimal = WHOLE_DECIMAL.fullmatch(text)
    parts = PARTS.findall(decimal[1] if decimal else text.casefold())
    if not parts:
        return "", "", ""
    unpadded = [part.lstrip("0") or "0" for part in parts]
    return text, " ".join(unpadded), "".join(parts).lstrip("0") or "0"


def id_keys(ids: pd.Series) -> np.ndarray:
    """Hashes of each id's spellings, from the strictest, of shape (3, rows)."""
    codes, distinct = pd.factorize(ids)
    spellings = [*map(_spellings, as_text(distinct.tolist())), _spellings("")]
    texts = np.array(spellings, object).ravel()
    keys = np.where(texts == "", np.uint64(BLANK), pd.util.hash_array(texts))
    return keys.reshape(-1, N_SPELLINGS)[codes].T


def _unambiguous(keys: np.ndarray, spelling: int) -> pd.Series:
    """The id as written, indexed by each key of a spelling that only one id has."""
    table = pd.DataFrame({"key": keys[spelling], "id": keys[0]}).drop_duplicates()
    table = table[table.key != BLANK].drop_duplicates("key", keep=False)
    return table.set_index("key").id


def as_known_ids(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The key of the `known` id that each id is a spelling of, or `BLANK`.

    A spelling that would merge two known ids is not used.
    """
    found = np.full(keys.shape[1], BLANK, np.uint64)
    for spelling in range(N_SPELLINGS):
        ids = _unambiguous(known, spelling)
        positions = ids.index.get_indexer(keys[spelling])
        is_new = (found == BLANK) & (positions >= 0)
        found[is_new] = ids.to_numpy()[positions[is_new]]
    return found


def find_ids(ids: pd.Series, known: pd.Series) -> np.ndarray:
    """Each id's first position among the `known` ones, or -1.

    No two distinct ids, of either list, are taken for one.
    """
    keys, known_keys = id_keys(ids), id_keys(known)
    found = as_known_ids(keys, known_keys)
    n_claims = pd.Series(keys[0]).groupby(found).transform("nunique").to_numpy()
    is_found = (found != BLANK) & ((found == keys[0]) | (n_claims == 1))
    return np.where(is_found, first_positions(found, known_keys[0]), -1)


def with_one_spelling(ids: pd.Series, places: np.ndarray) -> pd.Series:
    """Ids at one place that differ only in spelling, all as the first has it."""
    table = pd.DataFrame({"key": id_keys(ids)[-1], "place": places})
    table["row"] = np.arange(len(ids))
    first = table.groupby(["key", "place"]).row.transform("first")
    return ids.iloc[first].set_axis(ids.index)
