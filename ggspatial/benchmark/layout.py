"""Which tasks and models are shown together."""

from typing import NamedTuple

from ggspatial.benchmark.tasks import SPATIAL


class Table(NamedTuple):
    """Every task is a row, and every model a column."""

    group: str  # its name among the data sets that can be asked for
    title: str
    tasks: tuple[str, ...]
    models: tuple[str, ...]


# In the slides' order. Their GGBoost is `published`.
SLIDES_MODELS = ("published", "xgboost", "random_forest", "bart")
_GENERATED = ("u_shape_regression", "torus_regression")
_GENERATED_CLASSES = ("u_shape_classification", "torus_classification")
_OURS = ("ggspatial", "trees")

TABLES = (
    Table(
        "slides",
        "The slides' generated data",
        (*_GENERATED, *_GENERATED_CLASSES),
        (*SLIDES_MODELS, "ggspatial"),
    ),
    Table(
        "slides",
        "The slides' real data",
        (*SPATIAL, "cora", "pubmed"),
        (*SLIDES_MODELS, "ggspatial"),
    ),
    Table(
        "numbers",
        "Numbers at random rows",
        (*SPATIAL, "meuse", "third_parties"),
        (*_OURS, "lightgbm+", "catboost+", "kriging"),
    ),
    Table(
        "numbers",
        "New areas and later sales",
        ("king_county_blocks", "king_county_newest"),
        (*_OURS, "catboost", "lightgbm+", "catboost+", "kriging"),
    ),
    Table(
        "surveys",
        "Surveys with gaps",
        ("satellite", "walker"),
        (*_OURS, "lightgbm+", "kriging"),
    ),
    Table(
        "surveys",
        "Daily readings",
        ("pm10_gaps", "pm10_new_stations"),
        (*_OURS, "lightgbm+", "kriging", "daily_kriging"),
    ),
    Table(
        "classes",
        "Counts and classes",
        ("other_votes", "fulmar", "election_winner", "las_rosas_high"),
        (*_OURS, "lightgbm+", "kriging"),
    ),
    Table(
        "classes",
        "Networks",
        ("cora", "pubmed"),
        (*_OURS, "lightgbm+", "logistic"),
    ),
)
GROUPS = tuple(dict.fromkeys(table.group for table in TABLES))
