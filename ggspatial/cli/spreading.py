"""A dataclass's fields as a command's options."""

import inspect
from collections.abc import Callable
from dataclasses import MISSING, Field, field, fields, is_dataclass
from functools import wraps
from inspect import Parameter
from typing import Annotated, Any

from typer import Option

from ggspatial.cli.guarding import guard_output


def option(help: str, default: Any = None, **settings: Any) -> Any:
    """A field that is an option. `settings` are typer's, and any `short` name."""
    return field(default=default, metadata={"help": help, **settings})


def flag(help: str) -> Any:
    """An option that takes no value."""
    return option(help, False)


def required(help: str) -> Any:
    """An option that must be given."""
    return option(help, MISSING)


def _spelled(name: str) -> str:
    """The field ``no_trend`` is the option --no-trend, and ``class_`` is --class."""
    return "--" + name.rstrip("_").replace("_", "-")


def refuse_unused(options: Any, *names: str, purpose: str) -> None:
    """Raise ValueError if any of these fields, which would do nothing, was set."""
    for name in names:
        if getattr(options, name) != getattr(type(options), name):
            raise ValueError(f"{_spelled(name)} is for {purpose}; leave it out")


def _parameter(member: Field) -> Parameter:
    kind: Any = member.type
    if settings := dict(member.metadata):
        names = [_spelled(member.name)]
        if "short" in settings:
            names.append(settings.pop("short"))
        kind = Annotated[kind, Option(*names, **settings)]
    default = Parameter.empty if member.default is MISSING else member.default
    return Parameter(
        member.name, Parameter.KEYWORD_ONLY, default=default, annotation=kind
    )


def spread_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each field of a command's dataclass parameters as a parameter.

    The command's output is checked against all of them before it runs.
    """
    kinds: dict[str, Any] = {}
    flat: list[Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            kinds[name] = parameter.annotation
            flat += map(_parameter, fields(parameter.annotation))
        else:
            flat.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))

    @wraps(command)
    def gather(**arguments: Any) -> None:
        guard_output(arguments)
        for name, kind in kinds.items():
            given = {each.name: arguments.pop(each.name) for each in fields(kind)}
            arguments[name] = kind(**given)
        command(**arguments)

    gather.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gather.__annotations__ = {each.name: each.annotation for each in flat}
    return gather
