"""The pages in a real browser, with no network."""

import io
import shutil

import matplotlib.pyplot as plt
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from ggspatial import GGBoostClassifier, datasets, inspection
from ggspatial.report import write_map, write_report
from ggspatial.validation import ratio_study

HOSTILE = "</script><img src=x onerror=alert(1)>{{7*191}}$x^$"
# In milliseconds. A busy machine is slow, and only a page that never answers should
# fail.
PATIENCE = 120_000


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def phone(browser):
    """Opens a file. The test fails if the page has an error or asks for anything
    else.
    """
    context = browser.new_context(
        viewport={"width": 390, "height": 800}, has_touch=True, offline=True
    )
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

    def open_page(path):
        page.goto(path.as_uri())
        return page

    yield open_page
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    context.close()
    assert not faults


def tap(page, points):
    """Tap the first of some points, and give the lines of the tip."""
    x, y = points.to_crs(3857).get_coordinates().iloc[0]
    west, east, south, north = page.evaluate(
        """() => { const map = Bokeh.documents[0].get_model_by_name("map")
                   const {x_range: x, y_range: y} = map
                   return [x.start, x.end, y.start, y.end] }"""
    )
    box = page.locator("#map").bounding_box()
    page.touchscreen.tap(
        box["x"] + box["width"] * (x - west) / (east - west),
        box["y"] + box["height"] * (north - y) / (north - south),
    )
    return page.inner_text("#tip").splitlines()


def test_the_map_draws_answers_a_tap_and_keeps_text_as_text(
    phone, quick, sales, tmp_path
):
    X = sales.X.rename(columns={"sqft": HOSTILE + " size"})
    price = sales.frame.price.rename(HOSTILE)
    model = quick(target_transform="log").fit(X, price)
    write_map(model, X, tmp_path / "map.html", 5, y=price)
    page = phone(tmp_path / "map.html")
    page.wait_for_selector("body[data-ready]")
    assert HOSTILE in page.inner_text("h1")
    red, _, blue = plt.imread(io.BytesIO(page.locator("#map").screenshot()))[..., :3].T
    assert np.mean(red > blue + 0.15) > 0.01 and np.mean(blue > red + 0.15) > 0.01

    region = inspection.regions(model, X, 5, y=price)[2:3]
    tip = tap(page, region.representative_point())
    assert tip[0] == "Region 3"
    assert tip[-1] == f"median {HOSTILE}: {region['median'].item():,.0f}"
    page.click("[data-view=rows]")
    westmost = X.geometry.x.idxmin()
    tip = tap(page, X.geometry[[westmost]])
    assert tip[0] == f"{HOSTILE}: {price[westmost]:,.0f}"
    assert tip[1] == f"predicted {HOSTILE}: {model.predict(X)[westmost]:,.0f}"


def test_a_map_of_100_000_rows_is_small_and_answers(phone, quick, sales, tmp_path):
    parcels = datasets.make_sales(100_000, random_state=1)
    model = quick(target_transform="log", n_estimators=5).fit(
        sales.X, sales.frame.price
    )
    write_map(model, parcels.X, tmp_path / "map.html")
    assert (tmp_path / "map.html").stat().st_size < 8e6
    page = phone(tmp_path / "map.html")
    page.wait_for_selector("body[data-ready]")
    page.click("[data-view=rows]")
    assert tap(page, sales.X.geometry)[0].startswith("predicted price: ")


def test_the_report_has_every_part_and_uses_held_out_predictions(
    phone, dated_model, dated, tmp_path
):
    price = dated.frame.price
    write_report(dated_model, dated.X, price, tmp_path / "report.html", 3)
    page = phone(tmp_path / "report.html")
    assert len(page.locator("h2").all()) == 8
    assert (
        page.evaluate(
            "[...document.images].filter((image) => image.naturalWidth > 300).length"
        )
        == 6
    )
    with pytest.warns(UserWarning, match="750 of 1,500 sales have no estimate"):
        cod = ratio_study(price, dated_model.oof_prediction_).cod.item()
    line = page.locator("tr", has_text="their scatter").inner_text().split("\t")
    assert (line[2], line[-1]) == (f"{cod:.1f}", "pass" if 5 <= cod <= 15 else "fail")


@pytest.mark.parametrize("n_rows", [1, 2, 5, 8])
def test_a_report_on_a_few_sales_is_written(n_rows, quick, sales, tmp_path):
    price = sales.frame.price
    model = quick(n_estimators=5).fit(sales.X[100:200], price[100:200])
    write_report(model, sales.X[:n_rows], price[:n_rows], tmp_path / "report.html", 2)
    error = np.abs(model.predict(sales.X[:n_rows]) - price[:n_rows]).mean()
    text = (tmp_path / "report.html").read_text()
    assert f"absolute error is {error:,.0f}" in text and "nan" not in text.split()


def test_a_report_on_a_constant_target_is_written(quick, sales, tmp_path):
    X, y = sales.X[:60], np.full(60, 5.0)
    write_report(quick(early_stopping=True).fit(X, y), X, y, tmp_path / "report.html")
    assert "absolute error is 0." in (tmp_path / "report.html").read_text()


def test_a_classifiers_report_leaves_out_what_does_not_apply(
    phone, quick, sales, tmp_path
):
    X = sales.X.rename(columns={"sqft": HOSTILE}).assign(type=HOSTILE)
    y = (sales.y > 13).map({True: HOSTILE, False: "cheap"}).rename("class " + HOSTILE)
    write_report(
        quick(kind=GGBoostClassifier, early_stopping=True).fit(X, y),
        X,
        y,
        tmp_path / "report.html",
        3,
    )
    text = phone(tmp_path / "report.html").inner_text("body")
    assert f"the commonest is {HOSTILE}" in text
    assert "Ratio study" not in text and "Price index" not in text
