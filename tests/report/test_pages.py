"""The pages in a real browser, with no network."""

import io
import re
import shutil
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from playwright.sync_api import expect, sync_playwright

from ggspatial import GGBoostClassifier, GGBoostRegressor, datasets, inspection
from ggspatial.plot.content import market_prices
from ggspatial.plot.keys import DIVERGING, are_years, fact_texts
from ggspatial.report import write_map, write_report
from ggspatial.report.webmap import TILES
from ggspatial.validation import ratio_study

HOSTILE = "</script><img src=x onerror=alert(1)>{{7*191}}$x^$"
# In milliseconds. A busy machine is slow, and only a page that never answers should
# fail.
PATIENCE = 120_000
EVERYTHING = ["ids", "observed", "places"]


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def phone(browser):
    """Opens a file. The test fails if a page has an error, or asks for anything."""
    context = browser.new_context(has_touch=True, offline=True)
    context.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)
    page = context.new_page()
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on(
        "request",
        lambda request: request.is_navigation_request() or faults.append(request.url),
    )

    def open_page(path, width=390, height=720):
        page.set_viewport_size({"width": width, "height": height})
        page.goto(path.as_uri())
        if "map" in path.name:
            page.wait_for_selector("body[data-ready]")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_page
    context.close()
    assert not faults


def in_view(page):
    """The west, east, south and north of what the map shows."""
    return page.evaluate(
        """() => { const map = Bokeh.documents[0].get_model_by_name("map")
                   const {x_range: x, y_range: y} = map
                   return [x.start, x.end, y.start, y.end] }"""
    )


def lines(page):
    return page.inner_text("#tip").splitlines()


def facts(page):
    return dict(line.rsplit(": ", 1) for line in lines(page) if ": " in line)


def number(text):
    return float(text.replace(",", "").replace("\N{MINUS SIGN}", "-").strip("%"))


def tap(page, points):
    """Tap the first of some points, and give the lines of the box."""
    x, y = points.to_crs(3857).get_coordinates().iloc[0]
    west, east, south, north = in_view(page)
    box = page.locator("#map").bounding_box()
    page.touchscreen.tap(
        box["x"] + box["width"] * (x - west) / (east - west),
        box["y"] + box["height"] * (north - y) / (north - south),
    )
    return lines(page)


def look_up(page, wanted):
    page.fill("[type=search]", wanted)
    page.press("[type=search]", "Enter")
    return facts(page)


@pytest.fixture(scope="module")
def price_map(small_model, dated, tmp_path_factory):
    """Of 300 sales, with a $1 deed. The first is a new parcel, and sells twice."""
    rows = [*range(300), 0]
    X = dated.X.iloc[rows].set_axis(
        pd.Index([f"P-{row:04}" for row in rows], name="pin")
    )
    price = dated.frame.price.iloc[rows].to_numpy() * np.append(np.ones(300), 1.2)
    price[7] = 1
    X = X.set_geometry(X.geometry.mask(X.index == "P-0000", X.translate(200, 200)))
    path = tmp_path_factory.mktemp("pages") / "map.html"
    write_map(small_model, X, path, 5, y=price, include=EVERYTHING)
    return path, X, price


@pytest.mark.parametrize("size", [(320, 568), (720, 360)])
def test_the_map_gives_the_models_numbers_at_any_size(
    size, phone, price_map, small_model
):
    path, X, price = price_map
    page = phone(path, *size)
    whole = in_view(page)
    area = page.locator("#map").bounding_box()
    assert area["height"] > 0.45 * size[1]
    length, unit = page.inner_text("#scale").split()
    metres = (
        page.locator("#scale").bounding_box()["width"]
        / area["width"]
        * (whole[1] - whole[0])
    )
    shrinking = np.cos(np.radians(X.to_crs(4326).geometry.y.mean()))
    assert unit == "km" and metres * shrinking == pytest.approx(
        1000 * float(length), rel=0.03
    )

    page.click("[data-view=effect]")
    page.click("[data-zoom='0.5']")
    page.click("[data-zoom='0']")
    assert in_view(page) == pytest.approx(whole)
    found = look_up(page, "p0000")
    assert found["Pin"] == "P-0000" and found["Sold on"] == str(
        X.sold_on.iloc[0].date()
    )
    page.click("#next")
    assert number(facts(page)["Price"]) == round(price[0])
    page.click("#next")
    assert facts(page) == found
    predicted = small_model.predict(X[:1])[0]
    assert number(found["Predicted price"]) == round(predicted)
    assert found["Error"].startswith(f"{abs(100 - 100 * predicted / price[-1]):.0f}%")
    bounds = [number(found[f"90% range, {end}"]) for end in ("from", "to")]
    np.testing.assert_allclose(
        bounds, small_model.predict_interval(X[:1])[0], rtol=5e-3
    )
    box = page.locator("#box").bounding_box()
    assert (
        box["x"] + box["width"] <= area["x"]
        or box["y"] >= area["y"] + area["height"] - 1
    )

    page.click("[data-view=effect]")
    tap(page, X.geometry[:1])
    effects = inspection.location_effect(small_model, X).set_index("site")
    site = effects.loc[small_model.layers_[0].locate(X[:1])[0]]
    percent, value = map(number, facts(page).values())
    assert (percent, value) == (round(site.percent), round(np.exp(site.effect)))


def test_a_click_pins_and_dots_grow_and_regions_have_their_own_colours(
    phone, price_map
):
    page = phone(price_map[0], 1280, 800)
    swatches = """[...document.querySelectorAll('[data-region] i')]
        .map((swatch) => swatch.style.background)"""
    assert len(set(page.evaluate(swatches))) == 5
    size = "Bokeh.documents[0].get_model_by_name('errors').glyph.size.value"
    page.click("[data-view=errors]")
    page.click("[data-zoom='2']")
    page.click("[data-zoom='2']")
    small = page.evaluate(size)
    page.click("[data-zoom='0']")
    assert page.evaluate(size) > small
    page.mouse.click(800, 400)
    pinned = lines(page)
    page.mouse.move(700, 300)
    assert lines(page) == pinned
    page.click("#close")
    page.mouse.move(701, 300)
    assert lines(page) not in (pinned, ["Point at a spot, or tap it."])


def test_the_street_map_is_fetched_only_when_asked_for(browser, price_map, tmp_path):
    asked = []
    tile = io.BytesIO()
    plt.imsave(tile, np.full((256, 256, 3), [0.0, 1.0, 0.0]), format="png")

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.send_header("Access-Control-Allow-Origin", "*")
            self.end_headers()
            self.wfile.write(tile.getvalue())

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        text = price_map[0].read_text(encoding="utf-8")
        local = f"http://127.0.0.1:{server.server_port}/{{Z}}/{{X}}/{{Y}}.png"
        assert text.count(TILES) == 1
        (tmp_path / "map.html").write_text(text.replace(TILES, local), encoding="utf-8")
        page = browser.new_page()
        page.goto((tmp_path / "map.html").as_uri())
        page.wait_for_selector("body[data-ready]", timeout=PATIENCE)
        page.wait_for_timeout(500)
        assert not asked
        page.check("#streets")
        for _ in range(100):
            corner = plt.imread(io.BytesIO(page.locator("#map").screenshot()))[9, 9, :3]
            if corner.tolist() == [0, 1, 0]:
                break
        page.close()
        server.shutdown()
    assert corner.tolist() == [0, 1, 0]


def test_a_classifiers_map_across_the_180th_meridian(
    phone, quick, points, rng, tmp_path
):
    east = rng.uniform(179, 181, 200)
    X = points(
        np.column_stack([(east + 180) % 360 - 180, rng.uniform(-18, -17, 200)]), 4326
    )
    y = pd.Series(np.where(east > 180.3, "reef", "sand"), name="bed")
    model = quick(kind=GGBoostClassifier).fit(X, y)
    write_map(
        model, X, tmp_path / "map.html", 2, y=y, output="reef", include=EVERYTHING
    )
    page = phone(tmp_path / "map.html", 1000, 700)
    assert "bed is reef" in page.inner_text("h1")
    red, _, blue = plt.imread(io.BytesIO(page.locator("#map").screenshot()))[..., :3].T
    assert np.mean(np.abs(red - blue) > 0.15) > 0.25
    shown = number(look_up(page, "3")["Probability of reef"].split()[-1])
    assert shown == pytest.approx(100 * model.predict_proba(X)[3, 0], abs=1)


def colour_at(page, points):
    """On the screen, of the first of some points."""
    x, y = points.to_crs(3857).get_coordinates().iloc[0]
    west, east, south, north = in_view(page)
    image = plt.imread(io.BytesIO(page.locator("#map").screenshot()))
    row = int(len(image) * (north - y) / (north - south))
    return to_hex(image[row, int(image.shape[1] * (x - west) / (east - west))])


def colour_in_key(page, value):
    """That of the class which holds the value, in the key under a phone's map."""
    for swatch in page.locator("#strip ul:not([hidden]) li").all():
        assert swatch.bounding_box()["y"] < page.viewport_size["height"]
        words = swatch.inner_text().replace("below", "-inf to").replace("%", "")
        low, high = re.sub("above (.*)", r"\1 to inf", words).split(" to ")
        if number(low) <= value < number(high):
            return swatch.locator("i").get_attribute("style").split()[-1]


def test_counties_are_drawn_named_and_given_in_probabilities(
    phone, quick, squares, rng, tmp_path
):
    X = squares(10).scale(1e4, 1e4, origin=(0, 0)).set_crs(3857).to_frame("geometry")
    X["income"] = rng.normal(size=100)
    votes = X.income + np.arange(100) / 25 - 2 + rng.normal(size=100)
    y = pd.Series(np.where(votes > 0, "yes", "no"), name="vote")
    model = quick(kind=GGBoostClassifier, n_members=2, early_stopping=0.5).fit(X, y)
    X["county"] = [f"County {row}" for row in range(98)] + ["Twin"] * 2
    write_map(
        model, X, tmp_path / "map.html", 3, y=y, label="county", include="observed"
    )
    page = phone(tmp_path / "map.html")
    chance = re.search(r"Region 1: (\d+)%", page.inner_text("aside"))[1]
    swatch = page.locator("[data-region='0'] i").get_attribute("style").split()[-1]
    page.click("[data-view=rows]")
    assert swatch == colour_in_key(page, int(chance))
    chances = model.oof_prediction_[:, 1]
    wrong = np.flatnonzero((chances > 0.5) != (y == "yes"))[0]
    near_a_corner = X.geometry[[wrong]].centroid.translate(3500, 3500)
    assert colour_at(page, near_a_corner) == colour_in_key(page, 100 * chances[wrong])
    tap(page, near_a_corner)
    found = facts(page)
    assert found["County"] == f"County {wrong}" and found["The call is"] == "wrong"
    assert found["Probability of yes"] == f"{chances[wrong]:.0%}"
    assert look_up(page, "county 57")["County"] == "County 57"
    incomes = {number(look_up(page, "Twin")["Income"]) for _ in range(2)}
    assert lines(page)[0].startswith("2 of 2 places")
    assert sorted(incomes) == pytest.approx(sorted(X.income[98:]), rel=1e-3)


def test_the_map_follows_keys_and_keeps_its_zoom(phone, price_map):
    path, X, _ = price_map
    page = phone(path, 1000, 700)
    assert tap(page, X.geometry[5:])[0].startswith("Region")
    assert facts(page)["Pin"] == "P-0005"
    page.keyboard.press("Escape")
    assert page.is_hidden("#close")
    assert "Error" not in look_up(page, "P-0007")
    assert "Suspect price: nominal" in page.inner_text("#tip")
    page.click("[data-zoom='0.5']")
    west, east, *_ = in_view(page)
    page.keyboard.press("ArrowRight")
    assert in_view(page)[0] == pytest.approx(west + (east - west) / 5)
    page.set_viewport_size({"width": 1650, "height": 700})
    page.wait_for_function("document.getElementById('map').clientWidth > 1200")
    page.wait_for_timeout(300)
    assert np.diff(in_view(page)[:2]) == pytest.approx(2 * (east - west), rel=0.01)


def test_stations_get_a_scientists_report_and_a_map_of_their_readings(phone, tmp_path):
    data = datasets.make_stations(10, 30, missing=0, random_state=0)
    y = np.exp(data.y).rename("pm_10")
    model = GGBoostRegressor(target_transform="log", n_estimators=5).fit(data.X, y)
    write_report(model, data.X, y, tmp_path / "report.html", 2)
    page = phone(tmp_path / "report.html", 1280, 800)
    titles = page.locator("h2").all_inner_texts()
    assert (
        titles[:3] == ["Errors by use", "Variogram", "Over time"]
        and "Price index" not in titles
    )
    error = model.held_out_errors_.mae["new places"]
    assert f"{error:.4g} at new places" in page.inner_text("#conclusions")
    write_map(
        model, data.X, tmp_path / "map.html", 2, y=y, include=EVERYTHING, unit="ppm"
    )
    page = phone(tmp_path / "map.html")
    page.click("[data-view=rows]")
    # Ten stations have room for the largest dots, however many readings each has.
    size = "Bokeh.documents[0].get_model_by_name('rows').glyph.size.value"
    assert page.evaluate(size) == 13
    tap(page, data.X.geometry)
    assert page.inner_text("#next").startswith("30 of 30")
    assert page.inner_text("#caption").startswith("Pm 10, in ppm; ")
    dates = data.X[model._fitted.schema.time]
    (row,) = np.flatnonzero(
        (data.X.geometry == data.X.geometry[0]) & (dates == dates.unique()[20])
    )
    page.select_option("#date", label=f"{dates[row]:%Y-%m-%d}")
    assert number(facts(page)["Pm 10 (ppm)"]) == pytest.approx(y[row], rel=1e-3)
    page.click("#close")
    predicted = model.oof_prediction_[row]
    assert colour_at(page, data.X.geometry) == colour_in_key(page, predicted)


def test_the_map_draws_answers_a_tap_and_keeps_text_as_text(
    phone, quick, sales, tmp_path
):
    X = sales.X[:150].rename(columns={"sqft": HOSTILE + " size"})
    price = sales.frame.price[:150].rename(HOSTILE)
    model = quick(target_transform="log").fit(X, price)
    write_map(model, X, tmp_path / "map.html", 5, y=price, include=EVERYTHING)
    page = phone(tmp_path / "map.html")
    assert HOSTILE in page.inner_text("h1")
    red, _, blue = plt.imread(io.BytesIO(page.locator("#map").screenshot()))[..., :3].T
    assert np.mean(red > blue + 0.15) > 0.01 and np.mean(blue > red + 0.15) > 0.01

    region = inspection.regions(model, X, 5, y=price)[2:3]
    tip = tap(page, region.representative_point())
    assert tip[0] == "Region 3"
    assert tip[4] == f"Median {HOSTILE}: {region['median'].item():,.0f}"
    page.click("[data-view=rows]")
    westmost = X.geometry.x.idxmin()
    tip = tap(page, X.geometry[[westmost]])
    assert tip[1] == f"{HOSTILE}: {price[westmost]:,.0f}"
    assert tip[2].startswith(f"Predicted {HOSTILE}: ") and "Error" not in facts(page)


def test_a_map_of_many_rows_is_small_and_answers(phone, quick, sales, tmp_path):
    parcels = datasets.make_sales(25_000, random_state=1)
    model = quick(target_transform="log", n_estimators=5)
    model.fit(sales.X[:100], sales.frame.price[:100])
    write_map(model, parcels.X, tmp_path / "map.html", 2)
    library, per_row = 1.8e6, 60  # bytes
    assert (tmp_path / "map.html").stat().st_size < library + per_row * len(parcels.X)
    page = phone(tmp_path / "map.html")
    page.wait_for_selector("body[data-ready]")
    page.click("[data-view=rows]")
    assert tap(page, sales.X.geometry)[0].startswith("Predicted price: ")


def test_the_report_opens_with_its_verdict_on_the_roll(
    phone, dated_model, dated, tmp_path
):
    X = dated.X[:600]
    price = dated.frame.price[:600]
    path = tmp_path / "report.html"
    write_report(dated_model, X, price, path, 3, as_of="2024-01-01", cod_range=(1, 2))
    page = phone(path)
    verdict, chasing, *_ = page.locator("#conclusions li").all_inner_texts()
    assert (
        verdict.startswith("fail The values as of 2024-01-01 fail") and "COD" in verdict
    )
    assert chasing.startswith("pass The roll does not chase")
    # The true market rises by a tenth a year.
    years = (pd.Timestamp("2024-01-01") - X.sold_on).dt.days / 365.25
    values = inspection.roll(dated_model, X, "2024-01-01").value
    is_studied = ~np.isnan(dated_model.oof_prediction_[:600])
    carried = price * np.exp(0.1 * years)
    cod = ratio_study(carried[is_studied], values[is_studied], trim=3).cod
    line = page.locator("tr", has_text="their scatter")
    assert float(line.locator("td").nth(1).inner_text()) == pytest.approx(
        cod.item(), abs=0.4
    )
    assert page.evaluate(
        """[...document.querySelectorAll('.table')]
        .every((table) => table.scrollWidth <= table.clientWidth)"""
    )
    level = page.locator("tr", has_text="the level of the values").locator("td")
    result, value, *_ = level.all_inner_texts()
    assert result == "pass" and float(value) == pytest.approx(1, abs=0.02)
    year = page.locator("tr", has_text="January 2022").last
    rise = year.locator("td").first.inner_text()
    assert number(rise) == pytest.approx(10.5, abs=1.5)
    lower, upper = ends(year.locator("td").nth(1).inner_text())
    assert lower < 10.5 < upper
    assert page.evaluate(
        "[...document.images].every((image) => image.naturalWidth > 300)"
    )


def ends(text):
    return [number(end) for end in text.split(" to ")]


@pytest.fixture(scope="module")
def stepped_map(stepped, tmp_path_factory):
    model, X, price = stepped
    path = tmp_path_factory.mktemp("pages") / "map.html"
    write_map(model, X, path, y=price)
    return path


def test_the_map_finds_the_largest_border_and_answers_a_tap_on_another(
    phone, stepped, stepped_map, points
):
    page = phone(stepped_map)
    tap(page, stepped[1].geometry[1:])
    region, record = page.locator("#tip div").all_inner_texts()
    assert "90% interval" in region and "Predicted" not in region
    assert record.startswith("One record here\nPredicted price")

    page.click("[data-view=borders]")
    assert lines(page)[0].endswith("the largest jump")
    largest = facts(page)
    assert number(largest["Jump"]) == pytest.approx(60, abs=5)
    lower, upper = ends(largest["90% interval"])
    assert lower < number(largest["Jump"]) < upper
    assert largest["Higher side"] == "north-east"
    tap(page, points([[2500, 2000]], 3857))
    other = facts(page)
    assert number(other["Jump"]) == pytest.approx(30, abs=4)
    assert other["Higher side"] == "west"
    page.click("#next")
    assert facts(page) == largest
    tap(page, points([[6000, 2000]], 3857))
    assert not facts(page)


def test_the_map_shows_the_effect_that_varies_and_says_that_another_does_not(
    phone, stepped_map, points
):
    page = phone(stepped_map)
    page.click("[data-view=variation]")
    assert lines(page)[0] == "Floor +10"
    for north in (0.1, 0.9):
        spot = points([[4000, 1e4 * north]], 3857)
        tap(page, spot)
        here = number(facts(page)["Here"])
        assert here == pytest.approx(100 * (1.5 ** (north / 10) - 1), abs=0.6)
        page.click("#close")
    assert colour_at(page, points([[4000, 9900]], 3857)) in DIVERGING[-3:]
    page.select_option("#variation", label="Baths +1 (no map)")
    assert number(facts(page)["On average"]) == pytest.approx(10, abs=0.6)
    assert "no clear sign that this effect varies" in lines(page)[-1]
    assert colour_at(page, points([[4000, 9900]], 3857)) not in DIVERGING


def test_a_suspect_is_marked_and_found_by_a_button_or_by_part_of_its_id(
    phone, small_model, dated, tmp_path
):
    ids = [f"{7000 + row}-{row}" for row in range(120)]
    X = dated.X[400:520].set_axis(ids)
    price = dated.frame.price[400:520].set_axis(ids).mask(X.index == "7005-5", 1)
    write_map(small_model, X, tmp_path / "map.html", 1, y=price, include=EVERYTHING)
    page = phone(tmp_path / "map.html")
    assert look_up(page, "7009")["Row"] == "7009-9"
    page.click("[data-view=errors]")
    found = set()
    for _ in range(inspection.screen(small_model, X, price).suspect.sum()):
        page.click("#suspect")
        found.add(facts(page)["Row"])
        assert "Suspect price: " in page.inner_text("#tip")
    assert "7005-5" in found


def test_only_the_token_price_is_kept_out_of_the_tests(stepped):
    model, X, price = stepped
    pd.testing.assert_series_equal(
        market_prices(model, X, price), price.mask(price == 1), check_names=False
    )


def cells(page, title, heading):
    """The table with this heading in a section, as lines of text."""
    section = page.locator("section", has=page.locator(f"h2:text-is('{title}')"))
    table = section.locator("table", has=page.locator(f"th:text-is('{heading}')"))
    texts = table.first.evaluate(
        """(table) => [...table.rows]
        .map((row) => [...row.cells].map((cell) => cell.textContent))"""
    )
    return pd.DataFrame(texts[1:], columns=texts[0]).set_index(texts[0][0])


@pytest.mark.usefixtures("no_pictures")
def test_the_report_gives_borders_rises_rates_and_land(phone, stepped, tmp_path):
    model, X, price = stepped
    path = tmp_path / "report.html"
    land = np.full(len(X), 1e5)
    write_report(model, X, price, path, as_of="2024-01-01", land=land)
    page = phone(path)
    conclusions = page.inner_text("#conclusions")
    borders = cells(page, "Borders", "Jump")
    np.testing.assert_allclose(borders.Jump.map(number), [60, 30], atol=5)
    assert f"largest jump is {borders.Jump.iloc[0]}" in conclusions

    regions = cells(page, "Regions", "Effect of place")
    lower, upper = np.transpose(regions["90% interval"].map(ends).tolist())
    assert regions["Effect of place"].map(number).between(lower, upper).all()
    rises = cells(page, "Price index", "Sales in the index")
    for region, truth in ((0, 12), (-1, 5)):
        lower, upper = ends(rises["95% band"].iloc[region])
        assert lower < truth < upper < lower + 15
    assert number(rises.Change.iloc[0]) > number(rises.Change.iloc[-1]) + 2

    rates = cells(page, "Adjustment rates", "Effect")
    assert rates["Varies with place"].to_dict() == {
        "Baths +1": "no clear sign",
        "Floor +10": "yes",
    }
    bath = rates.loc["Baths +1"]
    assert number(bath.Effect) == pytest.approx(10, abs=0.6)
    (money,) = bath.filter(regex="^On ").map(number)
    assert money == pytest.approx(0.1 * price.median(), rel=0.06)
    assert f"Baths +1 gives {bath.Effect}" in conclusions

    total = inspection.roll(model, X, "2024-01-01").value.sum()
    assert f"land is 90,000,000 and buildings are {total - 9e7:,.0f}" in conclusions
    totals = regions["Total as of 2024-01-01"].map(number)
    assert totals.sum() == pytest.approx(total, rel=0.005)


def test_only_years_are_written_as_years():
    for values, first in (([1987, 2004, 0], "1987"), ([1987, 2400], "1,987")):
        column = pd.Series(values)
        assert fact_texts(column, are_years(column))[1][0] == first


@pytest.mark.parametrize("n_rows", [1, 8])
def test_a_report_on_a_few_sales_is_written(n_rows, quick, sales, tmp_path):
    price = sales.frame.price
    model = quick(n_estimators=5).fit(sales.X[100:200], price[100:200])
    write_report(
        model,
        sales.X[:n_rows],
        price[:n_rows],
        tmp_path / "report.html",
        2,
        include="observed",
    )
    error = np.abs(model.predict(sales.X[:n_rows]) - price[:n_rows]).mean()
    text = (tmp_path / "report.html").read_text()
    assert f"absolute error is {error:,.0f}" in text and "nan" not in text.split()


def test_a_report_on_a_constant_target_is_written(quick, sales, tmp_path):
    X, y = sales.X[:60], np.full(60, 5.0)
    model = quick(early_stopping=0.3).fit(X, y)
    write_report(model, X, y, tmp_path / "report.html")
    assert "absolute error is 0." in (tmp_path / "report.html").read_text()


def test_a_classifiers_report_leaves_out_what_does_not_apply(
    phone, quick, sales, tmp_path
):
    X = sales.X[:200].rename(columns={"sqft": HOSTILE}).assign(type=HOSTILE)
    y = (
        (sales.y[:200] > 13)
        .map({True: HOSTILE, False: "cheap"})
        .rename("class " + HOSTILE)
    )
    write_report(
        quick(kind=GGBoostClassifier, n_members=6, early_stopping=True).fit(X, y),
        X,
        y,
        tmp_path / "report.html",
        3,
    )
    text = phone(tmp_path / "report.html").inner_text("body")
    assert f"the commonest is {HOSTILE}" in text
    assert "Ratio study" not in text and "Price index" not in text
    assert "Calibration" in text and "Probabilities of cheap" in text
