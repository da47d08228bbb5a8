"""Opening a saved model."""

import os
from typing import Any

from ggspatial.estimators.bagged import GGForestClassifier, GGForestRegressor
from ggspatial.estimators.boosted import GGBoostClassifier, GGBoostRegressor
from ggspatial.estimators.intensity import GGBoostIntensity
from ggspatial.model.file import archive

_ESTIMATORS = {
    kind.__name__: kind
    for kind in (
        GGBoostRegressor,
        GGBoostClassifier,
        GGForestRegressor,
        GGForestClassifier,
        GGBoostIntensity,
    )
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model written by ``model.save``. No code in the file is run.

    Layers that were listed in the constructor come back as their fitted `Sites`.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, not a model, or from a newer release.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     GGBoostRegressor().fit([[0], [1]], [5, 5]).save(f"{folder}/model.ggb")
    ...     load(f"{folder}/model.ggb").predict([[2]])
    array([5.])
    """
    name, parameters, fitted = archive.read(path)
    kind = _ESTIMATORS.get(name)
    if kind is None or not set(parameters) <= set(kind().get_params()):
        raise ValueError(
            f"{path} holds a {name} that this ggspatial does not know; "
            "upgrade ggspatial"
        )
    if parameters.get("layers") is None:
        parameters["layers"] = list(fitted.schema.layers)
    model = kind(**parameters)
    model._fitted = fitted
    return model
