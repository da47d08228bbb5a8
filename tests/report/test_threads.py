from copy import deepcopy

from ggspatial.report import write_report


def test_a_report_is_the_same_on_one_thread_and_on_two(
    small_model, dated, tmp_path, no_pictures
):
    X, price = dated.X[200:320], dated.frame.price[200:320]
    pages = []
    for n_jobs in (1, 2):
        # A copy, so that the second report cannot reuse the first one's results.
        model = deepcopy(small_model).set_params(n_jobs=n_jobs)
        write_report(model, X, price, tmp_path / "report.html", as_of="2024-01-01")
        pages.append((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "Regions" in pages[0] and "Adjustment rates" in pages[0]
    assert pages[0].splitlines() == pages[1].splitlines()
