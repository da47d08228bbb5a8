import contextlib
import shutil

import pandas as pd
import pytest

from ggspatial.cli import main


@pytest.fixture(scope="session")
def prepared(sales, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    places = sales.frame[:300].to_crs(4326)
    table = pd.DataFrame(places.drop(columns="geometry")).assign(
        lon=places.geometry.x, lat=places.geometry.y
    )
    table.assign(sold=pd.date_range("2024", periods=300)).to_csv(
        folder / "sales.csv", index=False
    )
    line = "fit sales.csv --target price --log --drop sold -o homes.ggb"
    with contextlib.chdir(folder):
        assert main(line.split()) == 0
    return folder


@pytest.fixture
def run(prepared, tmp_path, monkeypatch, capsys):
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def command(line, status=0):
        capsys.readouterr()
        found = main(line.split())
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed.out + printed.err

    return command
