"""The accuracy tables, speeds and other studies behind the manual's figures."""

from ggspatial.benchmark.studies import run_studies
from ggspatial.benchmark.tables import run

__all__ = ["run", "run_studies"]
