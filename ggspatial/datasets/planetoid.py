"""The Planetoid edition of the citation networks: a set of Python 2 pickles."""

import collections
import pickle
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ggspatial.datasets.dataset import Dataset
from ggspatial.datasets.download import fetch

_ALLOWED = {
    ("__builtin__", "list"): list,
    ("collections", "defaultdict"): collections.defaultdict,
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("scipy.sparse.csr", "csr_matrix"): sparse.csr_matrix,
}


class _ArrayUnpickler(pickle.Unpickler):
    """Opens the publisher's pickles without letting them call arbitrary code."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(
                f"{module}.{name} has no place in a Planetoid file"
            )
        return _ALLOWED[module, name]


def load_planetoid(name: str) -> Dataset:
    """A citation network from the Planetoid files."""

    def read(part: str) -> Any:
        with fetch(f"ind.{name}.{part}").open("rb") as stream:
            return _ArrayUnpickler(stream, encoding="latin1").load()

    labelled = read("allx")
    test_nodes = np.loadtxt(fetch(f"ind.{name}.test.index"), dtype=int)
    row_of_node = np.argsort(np.concatenate([np.arange(labelled.shape[0]), test_nodes]))
    words = sparse.vstack([labelled, read("tx")]).tocsr()[row_of_node].tocsc()
    topic = np.vstack([read("ally"), read("ty")]).argmax(axis=1)[row_of_node]
    citations = read("graph")
    pairs = np.array(
        [(paper, cited) for paper in citations for cited in citations[paper]]
    )
    links = sparse.coo_array((np.ones(len(pairs)), pairs.T), (len(topic), len(topic)))
    columns = {
        f"word_{j}": pd.arrays.SparseArray.from_spmatrix(words[:, j])
        for j in range(words.shape[1])
    }
    X = pd.DataFrame({"paper": np.arange(len(topic))} | columns)
    frame = X.assign(topic=topic)
    return Dataset(X, frame.topic, "classification", frame, graph=links.tocsr().sign())
