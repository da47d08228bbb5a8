"""Generated domains.

The slides give no formulas for theirs, so the docstrings state ours.
"""

from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.signal import lfilter
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import expit

from ggspatial.datasets.dataset import Dataset

Task = Literal["regression", "classification"]


def _covariates(n: int, rng: np.random.Generator) -> pd.DataFrame:
    names = [f"x{j}" for j in range(1, 6)]
    return pd.DataFrame(rng.uniform(-1, 1, (n, 5)), columns=names)


def _dates(year: str, days: np.ndarray) -> pd.DatetimeIndex:
    return pd.Timestamp(f"{year}-01-01") + pd.to_timedelta(days, unit="D")


def _observe(
    X: pd.DataFrame,
    truth: dict[str, Any],
    task: Task,
    noise: float,
    rng: np.random.Generator,
    **extras: Any,
) -> Dataset:
    """The data set whose response is a noisy sight of the true signal."""
    if task == "regression":
        y = truth["signal"] + rng.normal(0, noise, len(X))
    elif task == "classification":
        y = (rng.random(len(X)) < expit(2 * truth["signal"])).astype(int)
    else:
        raise ValueError(f"task must be 'regression' or 'classification', not {task!r}")
    frame = X.assign(response=y, **truth)
    return Dataset(X, frame.response, task, frame, **extras)


def make_u_shape(
    n: int = 800,
    *,
    task: Task = "regression",
    noise: float = 0.2,
    random_state: int | None = None,
) -> Dataset:
    """Points in a horseshoe at 45 degrees, with arms 3 long, 0.8 wide and 0.1 apart.

    With ``s`` running from -1 to 1 along the horseshoe, and three regions cut at
    ``s = -0.4`` and ``0.4``::

        signal = 2 s + (-1, 0, 1)[region] + x1 sin(pi s) + x2 [region == 1]

    ``x1`` to ``x5`` are uniform on (-1, 1). Regression adds normal noise with standard
    deviation `noise`; classification draws 1 with probability ``expit(2 signal)``.
    ``frame`` holds ``signal``, ``region`` and ``along`` (``s``).

    Examples
    --------
    >>> data = make_u_shape(100, random_state=0)
    >>> bool(data.X.within(data.boundary).all())
    True
    """
    rng = np.random.default_rng(random_state)
    arm = 3.0
    radius = 0.45
    half_width = 0.4
    angle = np.linspace(np.pi / 2, 3 * np.pi / 2, 41)
    bend = radius * np.column_stack([np.cos(angle), np.sin(angle)])
    spine = shapely.LineString([(arm, radius), *bend, (arm, -radius)])
    spine = shapely.affinity.rotate(spine, 45, origin=(0, 0))
    boundary = spine.buffer(half_width, cap_style="flat")
    inside = gpd.GeoSeries([boundary]).sample_points(n, rng=rng).iloc[0]
    points = rng.permutation(shapely.get_parts(inside))
    along = 2 * shapely.line_locate_point(spine, points, normalized=True) - 1
    region = np.digitize(along, [-0.4, 0.4])
    X = gpd.GeoDataFrame(_covariates(n, rng), geometry=points)
    signal = (
        2 * along + (region - 1) + X.x1 * np.sin(np.pi * along) + X.x2 * (region == 1)
    )
    truth = {"signal": signal, "region": region, "along": along}
    return _observe(X, truth, task, noise, rng, boundary=boundary)


def make_torus(
    n: int = 2000,
    *,
    task: Task = "regression",
    noise: float = 0.2,
    random_state: int | None = None,
) -> Dataset:
    """Points ``x, y, z`` on a torus of radii 3 and 1.

    With ``u`` the angle round the ring and ``v`` round the tube, three regions wind
    round the torus as the thirds of ``(u + v) mod 2 pi``::

        signal = 2 sin(3 u) cos(v) + (-2, 0, 2)[region] + x1 cos(u) + x2 [region == 1]

    Covariates, noise and classes are as in `make_u_shape`.

    Examples
    --------
    >>> list(make_torus(10).X)
    ['x1', 'x2', 'x3', 'x4', 'x5', 'x', 'y', 'z']
    """
    rng = np.random.default_rng(random_state)
    u, v = rng.uniform(0, 2 * np.pi, (2, n))
    region = ((u + v) % (2 * np.pi) // (2 * np.pi / 3)).astype(int)
    ring = 3 + np.cos(v)
    X = _covariates(n, rng).assign(x=ring * np.cos(u), y=ring * np.sin(u), z=np.sin(v))
    signal = (
        2 * np.sin(3 * u) * np.cos(v)
        + 2 * (region - 1)
        + X.x1 * np.cos(u)
        + X.x2 * (region == 1)
    )
    return _observe(X, {"signal": signal, "region": region}, task, noise, rng)


def make_sales(
    n: int = 5000,
    *,
    n_numeric: int = 4,
    n_categorical: int = 1,
    trend: float | None = None,
    random_state: int | None = None,
) -> Dataset:
    """House sales in an invented county, 40 km square, in UTM zone 10.

    The log price adds a premium for each of 60 districts, a slope away from the centre,
    a term for each column (weaker for later ones) and normal noise of 0.12. The county
    is the same for every seed, so two calls give a training set and parcels to score.
    ``y`` is the log of ``frame.price``.

    With `trend`, sales have a date ``sold_on`` from 2020 to 2023, and the log price
    rises by `trend` a year. ``frame.trend`` holds that part.

    Examples
    --------
    >>> list(make_sales(10).X)
    ['sqft', 'age', 'lot', 'grade', 'type', 'geometry']
    """
    rng = np.random.default_rng(random_state)
    county = np.random.default_rng(2026)
    towns = county.uniform(-15, 15, (12, 2))
    districts = county.uniform(-20, 20, (60, 2))
    km = towns[rng.integers(len(towns), size=n)] + rng.normal(0, 3, (n, 2))
    centrality = np.exp(-np.hypot(*km.T) / 12)
    premiums = county.normal(0, 0.2, len(districts))
    log_price = 12.4 + premiums[KDTree(districts).query(km)[1]] + centrality
    columns: dict[str, Any] = {}
    named = [
        ("sqft", 1800, 0.35),
        ("age", 35, 0.6),
        ("lot", 6000, 0.5),
        ("grade", 7, 0.15),
    ]
    named += [(f"measure_{j}", 1000, 0.5) for j in range(len(named), n_numeric)]
    for j, (name, typical, spread) in enumerate(named[:n_numeric]):
        z = rng.standard_normal(n, dtype=np.float32)
        columns[name] = np.round(typical * np.exp(spread * z))
        if j == 0:
            log_price += (0.2 + 0.2 * centrality) * z
        else:
            log_price += 0.2 / (1 + j) * np.tanh(z) * (-1) ** j
    for j in range(n_categorical):
        n_levels = (4, 12, 40, 200, 900)[j % 5]
        level = (n_levels * rng.random(n) ** 2).astype(int)
        labels = [f"kind {k}" for k in range(n_levels)]
        name = "type" if j == 0 else f"class_{j}"
        columns[name] = pd.Categorical.from_codes(level, labels)
        log_price += county.normal(0, 0.1 / (1 + j), n_levels)[level]
    log_price += rng.normal(0, 0.12, n)
    truth = {}
    if trend is not None:
        days = rng.integers(4 * 365 + 1, size=n)
        columns["sold_on"] = _dates("2020", days)
        truth["trend"] = trend * days / 365.25
        log_price += truth["trend"]
    places = shapely.points(1000 * km + (550_000, 5_270_000))
    X = gpd.GeoDataFrame(columns, geometry=places, crs=32610)
    frame = X.assign(price=np.round(np.exp(log_price), -2), **truth)
    return Dataset(X, np.log(frame.price).rename("log_price"), "regression", frame)


def make_sensors(
    n_stations: int = 30, n_days: int = 200, *, random_state: int | None = None
) -> Dataset:
    """Daily readings in a 10 km square, where a station says little about the next.

    A reading adds its station's effect (standard deviation 1), a gentle slope across
    the square, a wave over the days, half of ``rain`` and normal noise of 0.2.
    ``frame.station`` names the station.
    """
    rng = np.random.default_rng(random_state)
    places = rng.uniform(0, 10_000, (n_stations, 2))
    levels = rng.normal(size=n_stations) + places[:, 0] / 10_000
    station, day = np.divmod(np.arange(n_stations * n_days), n_days)
    columns = {"rain": rng.normal(size=len(day)), "date": _dates("2020", day)}
    points = shapely.points(places[station] + (550_000, 5_270_000))
    X = gpd.GeoDataFrame(columns, geometry=points, crs=32610)
    signal = levels[station] + np.sin(day / 15) + X.rain / 2
    frame = X.assign(station=station, reading=signal + rng.normal(0, 0.2, len(day)))
    return Dataset(X, frame.reading, "regression", frame)


def make_stations(
    n_stations: int = 30,
    n_days: int = 200,
    *,
    missing: float = 0.2,
    random_state: int | None = None,
) -> Dataset:
    """Daily readings from 2024 on, at stations in a 200 km square in UTM zone 32.

    A reading is 3 plus five independent parts, each with its standard deviation:

    - a lasting field with a range of 100 km (0.3), and each station's own level (0.1);
    - weather with a range of 150 km and a temporal range of 3 days (0.5);
    - a station-by-time effect with a temporal range of 10 days (0.15);
    - noise (0.1).

    Covariances fall exponentially. The share `missing` of the readings are left out of
    the table; ``frame`` has ``station``, ``reading`` and its ``signal``.

    Examples
    --------
    >>> list(make_stations(5, 10).X)
    ['date', 'geometry']
    """
    rng = np.random.default_rng(random_state)
    km = rng.uniform(0, 200, (n_stations, 2))
    distances = cdist(km, km)

    def over_places(length: float) -> np.ndarray:
        return np.linalg.cholesky(np.exp(-distances / length))

    def over_days(temporal_range: float) -> np.ndarray:
        kept = np.exp(-1 / temporal_range)
        shocks = rng.normal(size=(n_stations, n_days))
        shocks[:, 1:] *= np.sqrt(1 - kept**2)
        return lfilter([1], [1, -kept], shocks)

    lasting = 0.3 * over_places(100) @ rng.normal(size=n_stations)
    lasting += rng.normal(0, 0.1, n_stations)
    weather = over_places(150) @ over_days(3)
    station_by_time = over_days(10)
    signals = 3 + lasting[:, None] + 0.5 * weather + 0.15 * station_by_time
    station, day = np.nonzero(rng.random(signals.shape) >= missing)
    points = shapely.points(1000 * km[station] + (400_000, 5_500_000))
    X = gpd.GeoDataFrame({"date": _dates("2024", day)}, geometry=points, crs=32632)
    frame = X.assign(station=station, signal=signals[station, day])
    frame["reading"] = frame.signal + rng.normal(0, 0.1, len(day))
    return Dataset(X, frame.reading, "regression", frame)
