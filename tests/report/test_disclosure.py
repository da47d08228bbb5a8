"""A page gives away no id, observed value or training place unless it is asked to."""

import base64
import gzip
import io
import json
import re

import geopandas as gpd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.spatial import KDTree

from ggspatial import GGBoostClassifier, inspection, plot
from ggspatial.report import write_map, write_report
from ggspatial.report.sections import Picture

N_GIVEN = 30


@pytest.fixture(scope="module")
def deeds(dated):
    """Sales under their ids, of which the first is far too dear."""
    ids = pd.Index([f"PIN{row:05}" for row in range(200)], name="pin")
    price = dated.frame.price[:200].round().set_axis(ids)
    price.iloc[0] = 98_765_432
    return dated.X[:200].set_axis(ids), price


def given_away(text, X, price):
    """Which kinds of single rows' values the text holds."""
    numbers = set(re.findall(r"\d+", text.replace(",", "")))
    days = X.sold_on[X.sold_on.dt.day_of_year > 1].dt.strftime("%Y-%m-%d")
    kinds = {
        "ids": "PIN0" in text,
        "prices": any(f"{p:.0f}" in numbers for p in price if p % 1000),
        "dates": any(day in text for day in days),
    }
    return {kind for kind, is_there in kinds.items() if is_there}


def payload(path):
    text = path.read_text(encoding="utf-8")
    return json.loads(re.search(r'id="data">(.*?)</script>', text, re.S)[1])


def columns_of(figure):
    """Every column of Bokeh's data sources, decoded."""
    if isinstance(figure, list):
        for part in figure:
            yield from columns_of(part)
    elif isinstance(figure, dict) and figure.get("name") == "ColumnDataSource":
        for name, column in figure["attributes"]["data"]["entries"]:
            if isinstance(column, dict):
                packed = base64.b64decode(column["array"]["data"])
                is_zipped = packed.startswith(b"\x1f\x8b")
                raw = gzip.decompress(packed) if is_zipped else packed
                column = np.frombuffer(raw, column["dtype"])
            yield name, column
    elif isinstance(figure, dict):
        yield from columns_of(list(figure.values()))


def flattened(nested):
    if not isinstance(nested, list):
        return [nested]
    return [value for part in nested for value in flattened(part)]


def vertices(data):
    """Of every outline on the page."""
    axes = {"xs": [], "ys": []}
    for name, shapes in columns_of(data["figure"]):
        if name in axes:
            axes[name] += flattened(shapes)
    return np.column_stack(list(axes.values()))


@pytest.mark.parametrize(
    ("include", "expected"),
    [([], set()), (["ids"], {"ids"}), (["observed"], {"prices", "dates"})],
)
def test_a_map_holds_only_what_is_asked_for(
    include, expected, small_model, deeds, tmp_path
):
    X, price = (part[:N_GIVEN] for part in deeds)
    options = {"y": price, "include": [*include, "places"]} if include else {"y": price}
    write_map(small_model, X, tmp_path / "map.html", 2, **options)
    data = payload(tmp_path / "map.html")
    words = json.dumps([data["facts"], data["regions"], data["borders"]])
    assert given_away(words, X, price) == expected
    has_errors = "errors" in dict(columns_of(data["figure"])) or "Error" in words
    assert has_errors == ("observed" in include)


def test_a_notebooks_map_holds_no_more(small_model, deeds):
    X, price = (part[:N_GIVEN] for part in deeds)
    page = plot.interactive(small_model, X, 2, y=price).get_root().render()
    tips = " ".join(re.findall(r'"tip": "(.*?)"', page))
    assert "Predicted price" in tips and not given_away(tips, X, price)


def test_the_order_of_the_rows_is_not_on_the_page(small_model, dated, tmp_path):
    pages = []
    for X in (dated.X[:N_GIVEN], dated.X[:N_GIVEN][::-1]):
        write_map(small_model, X, tmp_path / "map.html", 2)
        pages.append(payload(tmp_path / "map.html"))
    assert pages[0]["facts"] == pages[1]["facts"]


def test_training_places_follow_from_neither_sites_nor_outlines(
    small_model, dated, tmp_path
):
    places = dated.X[200:320].to_crs(3857).get_coordinates()
    sites = small_model.layers_[0].locate
    model_sites = gpd.points_from_xy(*sites.space.unproject(sites.sites).T)
    every = gpd.GeoSeries(model_sites, crs=dated.X.crs).to_crs(3857).get_coordinates()

    def shares(**options):
        """Of places that are listed, and of vertices that lie on a Voronoi border."""
        write_map(small_model, dated.X[:N_GIVEN], tmp_path / "map.html", 2, **options)
        data = payload(tmp_path / "map.html")
        listed = KDTree(np.column_stack([data["sites"]["x"], data["sites"]["y"]]))
        nearest, second = KDTree(every).query(vertices(data), 2)[0].T
        return np.mean(listed.query(places)[0] < 5), np.mean(second - nearest < 2)

    assert max(shares()) < 0.05
    assert min(shares(include="places")) > 0.5


def test_a_border_is_drawn_on_the_lattice_and_near_its_place(stepped, tmp_path):
    model, X, _ = stepped
    locate = model.layers_[0].locate
    sites = KDTree(locate.space.unproject(locate.sites))
    shares = []
    for include in ([], ["places"]):
        path = tmp_path / "map.html"
        write_map(model, X[:30], path, include=include)
        columns = list(columns_of(payload(path)["figure"]))
        last = dict(columns[: [name for name, _ in columns].index("shape")])
        xy = np.column_stack([np.concatenate(last[axis]) for axis in ("xs", "ys")])
        to_truth = np.minimum(abs(xy[:, 0] - 2500), abs(xy.sum(axis=1) - 14_500) / 1.41)
        assert np.quantile(to_truth, 0.8) < 400
        nearest, second = sites.query(xy, 2)[0].T
        shares.append(np.mean(second - nearest < 1))
    assert shares[0] < 0.05 and shares[1] > 0.9
    notebook = plot.interactive(model, X[:30]).get_root().render()
    assert notebook.count("Higher side") == 2 and '"pane": "borders"' in notebook


def test_a_jump_round_a_few_rows_is_withheld(quick, points, rng, tmp_path):
    X = points(rng.uniform(size=(300, 2)))
    is_few = X.distance(shapely.Point(0.5, 0.5)).rank() <= 8
    y = pd.Series(is_few + rng.normal(0, 0.1, 300), name="depth")
    model = quick(n_estimators=5).fit(X, y)
    for include, n_shown in (([], 0), (["observed"], 1)):
        write_map(model, X, tmp_path / "map.html", y=y, include=include)
        assert len(payload(tmp_path / "map.html")["borders"]) == n_shown


@pytest.mark.usefixtures("no_pictures")
def test_the_effect_of_what_few_rows_have_is_withheld(quick, rng, tmp_path):
    X = pd.DataFrame({"kind": ["castle"] * 6 + ["flat", "house", "house"] * 38})
    X["moat"] = np.arange(120) >= 114
    y = pd.Series(rng.normal(size=120) + 5 * X.moat, name="depth")
    model = quick(n_estimators=5).fit(X, y)
    for include in ([], ["observed"]):
        write_report(model, X, y, tmp_path / "report.html", include=include)
        text = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert "Kind: flat, against house" in text
        assert ("castle" in text) == ("Moat +1" in text) == bool(include)


@pytest.mark.filterwarnings("ignore:.*islands")
def test_polygons_of_other_training_rows_are_not_drawn(quick, squares, rng, tmp_path):
    X = squares(8).scale(0.8, 0.8).to_frame("geometry")
    model = quick(n_estimators=5).fit(X, rng.normal(size=64))
    write_map(model, X[:3], tmp_path / "map.html", 2)
    data = payload(tmp_path / "map.html")
    gaps = KDTree(vertices(data)).query(shapely.get_coordinates(X.geometry))[0]
    assert not data["sites"]["patches"]["xs"] and np.mean(gaps < 1e-3) < 0.05


@pytest.mark.usefixtures("no_pictures")
def test_a_report_holds_only_what_is_asked_for(small_model, deeds, tmp_path):
    X, price = deeds

    def kinds(**options):
        write_report(small_model, X, price, tmp_path / "report.html", 2, **options)
        text = (tmp_path / "report.html").read_text(encoding="utf-8")
        return given_away(re.sub(r'src=".*?"', "", text), X, price)

    assert not kinds(as_of="2024-01-01")
    assert kinds(include=["observed"]) == {"prices", "dates"}
    with pytest.raises(ValueError, match="ids, observed, places; not 'rows'"):
        kinds(include=["rows"])


def test_no_picture_shows_one_rows_value(quick, rng, points, monkeypatch, tmp_path):
    """Two neighbours in place and time swap their values, and no picture changes."""
    xy = rng.uniform(size=(160, 2))
    xy[:2] = [[0, 0], [0.001, 0]]
    days = pd.date_range("2020", periods=160)
    X = points(xy, day=days)
    y = pd.Series(xy[:, 0] + rng.normal(0, 0.1, 160), name="depth")
    model = quick(n_estimators=5).fit(X[60:], y[60:])
    drawn = []
    draw = Picture.of

    def kept(words, *arguments):
        if words not in ("The series", "A map of the residuals"):
            return Picture("", words)
        picture = draw(words, *arguments)
        packed = base64.b64decode(picture.address.split(",")[1])
        drawn.append(plt.imread(io.BytesIO(packed)))
        return picture

    monkeypatch.setattr(Picture, "of", kept)
    for first_two in ([0.0, 1.0], [1.0, 0.0]):
        values = np.append(first_two, y[2:60])
        write_report(model, X[:60], values, tmp_path / "report.html", 2)
    assert len(drawn) == 4
    for before, after in zip(drawn[:2], drawn[2:], strict=True):
        np.testing.assert_array_equal(before, after)


def test_a_surface_through_its_samples_is_not_read_at_them(
    quick, points, rng, tmp_path
):
    X = points(rng.uniform(size=(60, 2)))
    model = quick(n_estimators=5).fit(X, rng.normal(size=60))
    gaps = []
    for include in ([], ["observed"]):
        write_map(model, X, tmp_path / "map.html", 2, include=include)
        sites = payload(tmp_path / "map.html")["sites"]
        listed = KDTree(np.column_stack([sites["x"], sites["y"]]))
        gaps.append(listed.query(X.get_coordinates())[0])
    assert gaps[0].min() > 1e-4 > gaps[1].max()


def shown(path, name):
    """A fact of every row on a map, as sorted numbers."""
    fact = next(fact for fact in payload(path)["facts"] if fact["name"] == name)
    texts = np.array(fact["texts"])[fact["codes"] or slice(None)]
    return np.sort([float(text.replace(",", "")) for text in texts if text])


def test_a_map_shows_the_rolls_values_and_no_trace_of_a_sale(
    small_model, dated, tmp_path
):
    """Half of the parcels were sold."""
    parcels = dated.X[170:230].assign(sold_on=pd.Timestamp("2024-01-01"))
    roll = inspection.roll(small_model, parcels, "2024-01-01")
    path = tmp_path / "map.html"
    write_map(small_model, parcels, path, 1)
    seasons = shown(path, "Predicted price") / np.sort(roll.value)
    assert np.ptp(seasons) < 1e-4
    write_map(small_model, dated.X[170:230], path, 1, as_of="2024-01-01")
    np.testing.assert_allclose(
        shown(path, "Predicted price"), np.sort(roll.value), atol=1
    )
    np.testing.assert_allclose(shown(path, "90% range, to"), np.sort(roll.upper), 5e-3)


def test_a_prediction_that_learned_from_its_row_is_withheld(
    quick, points, rng, tmp_path
):
    X = points(rng.uniform(size=(50, 2)))
    model = quick(kind=GGBoostClassifier, n_estimators=5).fit(X[:40], np.arange(40) % 2)
    write_map(model, X, tmp_path / "map.html", 1)
    fact = payload(tmp_path / "map.html")["facts"][0]
    assert sum(bool(fact["texts"][code]) for code in fact["codes"]) == 10
