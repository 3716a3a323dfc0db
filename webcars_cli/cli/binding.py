"""Letting a command take a group of flags as one parameter."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

import typer

_CONTEXT = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)


@dataclass(frozen=True)
class FlagGroup:
    """Typer annotations by field of `record`. A command gets the flags that the user gave, as `record` or a dict."""

    record: type
    flags: dict[str, Any]


def with_flags(groups: dict[object, FlagGroup]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        parameters = inspect.signature(command).parameters.values()

        @wraps(command)
        def expanded(context: typer.Context, **values: Any) -> None:
            def value_of(parameter: inspect.Parameter) -> object:
                if (group := groups.get(parameter.annotation)) is None:
                    return values[parameter.name]
                typed = {name: values[name] for name in group.flags if _was_given(context, name)}
                return group.record(**typed) if parameter.annotation is group.record else typed

            command(*map(value_of, parameters))

        flat = [_CONTEXT, *(flag for parameter in parameters for flag in _flags_of(parameter, groups))]
        expanded.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
        expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
        return expanded

    return decorate


def _was_given(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name != "DEFAULT"


def _flags_of(parameter: inspect.Parameter, groups: dict[object, FlagGroup]) -> list[inspect.Parameter]:
    if (group := groups.get(parameter.annotation)) is None:
        return [parameter.replace(kind=parameter.KEYWORD_ONLY)]
    return [
        inspect.Parameter(
            name, parameter.KEYWORD_ONLY, default=getattr(group.record, name, None), annotation=annotation
        )
        for name, annotation in group.flags.items()
    ]
