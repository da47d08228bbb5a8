from pathlib import Path

import numpy as np
import pooch
import pytest
from scipy import sparse

from ggspatial import datasets


@pytest.mark.parametrize(
    ("name", "shape"),
    {
        "sacramento": (932, 5),
        "nyc_education": (2163, 6),
        "king_county": (21_613, 16),
        "las_rosas": (1738, 4),
        "us_election": (3108, 54),
        "aral": (485, 1),
        "sids": (100, 2),
        "pm10": (149_151, 3),
    }.items(),
)
def test_published_tables_have_their_documented_size(name, shape, real):
    data = real(name)
    assert (
        data.X.shape == shape and data.X.crs is not None and np.isfinite(data.y).all()
    )


@pytest.mark.parametrize(
    ("name", "counts"),
    {"cora": (2708, 1433, 5278, 7), "pubmed": (19_717, 500, 44_324, 3)}.items(),
)
def test_citation_networks_line_up_with_their_labels(name, counts, real):
    data = real(name)
    edges = sparse.triu(data.graph, 1).nonzero()
    topic = data.y.to_numpy()
    assert (len(data.X), data.X.shape[1] - 1, len(edges[0]), data.y.nunique()) == counts
    # This is the published homophily of both.
    assert np.mean(topic[edges[0]] == topic[edges[1]]) > 0.8


def test_a_failed_download_and_a_wrong_file_say_what_to_put_where(
    tmp_path, monkeypatch
):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setenv("GGSPATIAL_DATA", str(tmp_path))
    monkeypatch.setattr(pooch.HTTPDownloader, "__call__", offline)
    with pytest.raises(
        FileNotFoundError,
        match=r"https://.*kingcounty.zip and save it as .*kingcounty.zip",
    ):
        datasets.load("king_county")
    (tmp_path / "kingcounty.zip").write_bytes(b"mine")
    with pytest.raises(ValueError, match="SHA-256 differs"):
        datasets.load("king_county")
    assert (tmp_path / "kingcounty.zip").read_bytes() == b"mine"


def test_generators_follow_their_stated_formulas():
    u = datasets.make_u_shape(500, noise=0, random_state=1).frame
    expected = (
        2 * u.along
        + u.region
        - 1
        + u.x1 * np.sin(np.pi * u.along)
        + u.x2 * (u.region == 1)
    )
    np.testing.assert_allclose(u.response, expected)
    torus = datasets.make_torus(500, task="classification", random_state=1).frame
    np.testing.assert_allclose((np.hypot(torus.x, torus.y) - 3) ** 2 + torus.z**2, 1)
    assert np.mean(torus.response == (torus.signal > 0)) > 0.8


def test_every_data_set_has_a_card():
    assert set(datasets.NAMES) <= {
        card.stem for card in (Path(__file__).parents[2] / "datasets").glob("*.md")
    }
