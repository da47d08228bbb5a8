"""Every command gives one count of suspects."""

import re

import pandas as pd

from ggspatial import load
from ggspatial.inspection.valuation.screening import find_suspects


def test_fit_screen_and_report_agree(run):
    sales = pd.read_csv("sales.csv")[:150].drop(columns="sold")
    sales.loc[:3, "price"] = 1
    sales.loc[4:9, "price"] *= 0.25
    sales.to_csv("raw.csv", index=False)
    fit = "--target price --log --skip-suspects"
    printed = run(f"fit raw.csv {fit} -o m.ggb")
    count = int(re.search(r"(\d+) suspect values", printed)[1])
    assert 4 < count < 20
    assert f"Marked {count} of 150" in run("screen m.ggb raw.csv -o screened.csv")
    in_report = find_suspects(load("m.ggb"), sales, sales.price)
    assert in_report.suspect.sum() == count

    reviewed = pd.read_csv("screened.csv")
    reviewed.loc[[4, 20], "suspect"] = [False, True]
    reviewed.to_csv("reviewed.csv", index=False)
    run(f"fit reviewed.csv {fit} -o reviewed.ggb")
    run("screen reviewed.ggb raw.csv -o again.csv")
    assert pd.read_csv("again.csv").suspect.equals(reviewed.suspect)


def test_evaluate_scores_market_prices_alone(run):
    sales = pd.read_csv("sales.csv")
    sales.loc[::50, "price"] = 1
    sales.assign(recorded=sales.sold).to_csv("raw.csv", index=False)
    options = "--target price --log --members 1 --no-kriging --folds time --n-folds 2"
    printed = run(f"evaluate raw.csv {options}")
    assert "6 sales that are not market prices" in printed
    assert float(re.search(r"RMSE of logs +([\d.]+)", printed)[1]) < 0.5


def test_text_that_names_each_row_is_no_feature(run):
    sales = pd.read_csv("sales.csv")[:60]
    sales.assign(owner=[f"owner {n}" for n in range(60)]).to_csv("in.csv", index=False)
    printed = run("fit in.csv --target price --members 1 --no-kriging -o m.ggb")
    assert "'owner' looks like an id and is left out" in printed
