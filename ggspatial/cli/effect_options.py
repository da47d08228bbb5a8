"""The options of the command for effects."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from ggspatial.cli.options import Names


@dataclass(frozen=True)
class Asking:
    """Which effects are wanted. By default, the average of each feature."""

    curve: Annotated[
        str | None, Option(help="Give this feature's effect along its range.")
    ] = None
    map_: Annotated[
        Names,
        Option(
            "--map", help="Give this feature's effect in each place. May be repeated."
        ),
    ] = None
    money: Annotated[
        bool, Option("--money", help="Map the effect on a typical home, in money.")
    ] = False
    coverage: Annotated[float, Option(help="The intervals' coverage.")] = 0.9
    class_: Annotated[
        str | None, Option("--class", help="The class, if there are more than two.")
    ] = None
