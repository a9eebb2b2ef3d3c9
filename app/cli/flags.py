"""A command from a function. A parameter whose type is a group of options becomes a flag for each field."""

from collections.abc import Callable
from datetime import date, datetime
from inspect import Parameter, Signature, isclass, signature
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from spotcast.app.cli import messages
from spotcast.model.errors import InputError
from spotcast.model.options import Flag, Keywords


def command_of(function: Callable[..., None], summary: str) -> Any:
    own = signature(function).parameters
    groups: dict[str, type[Keywords]] = {
        name: of.annotation
        for name, of in own.items()
        if isclass(of.annotation) and issubclass(of.annotation, Keywords)
    }

    def run(**given: Any) -> None:
        try:
            for name, group in groups.items():
                given[name] = group.of(**{keyword: given.pop(keyword) for keyword in group.model_fields})
            function(**given)
        except InputError as error:
            raise messages.with_flags(error) from error

    parameters = []
    for name, parameter in own.items():
        if group := groups.get(name):
            parameters += [_parameter(*field, group.panel) for field in group.model_fields.items()]
        else:
            parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))
    parameters.sort(key=lambda parameter: parameter.default is not Parameter.empty)  # required ones first
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    program = typer.Typer(add_completion=False)
    program.command(function.__name__, help=summary)(run)
    command = typer.main.get_command(program)

    flags: list[Any] = [each for each in command.params if each.opts[0].startswith("--")]
    messages.flags = {flag.name: [flag.opts[0], *flag.secondary_opts] for flag in flags}
    for flag in flags:
        flag.help = messages.as_flags(flag.help).replace("`", "")
    return command


def _parameter(name: str, field: FieldInfo, panel: str | None) -> Parameter:
    """Its default is None, so that the group can tell what was given."""
    flag = next((each for each in field.metadata if isinstance(each, Flag)), Flag())
    kind, spelling = _kind(field, flag), flag.name or f"--{name.replace('_', '-')}"
    if kind is bool and field.default is not False:
        spelling += f"/--no-{spelling[2:]}"
    option = typer.Option(
        spelling,
        help=f"{field.description} {_default(field)}",
        metavar=flag.metavar,
        envvar=flag.envvar,
        formats=["%Y-%m-%d"],
        rich_help_panel=flag.panel or panel,
    )
    unset = Parameter.empty if field.is_required() else None
    return Parameter(name, Parameter.KEYWORD_ONLY, default=unset, annotation=Annotated[kind | None, option])


def _default(field: FieldInfo) -> str:
    """As a sentence, unless the description has one on that."""
    if field.is_required() or not (default := field.default) or "default" in str(field.description):
        return ""
    if isinstance(default, tuple):
        default = ",".join(f"{number:g}" for number in default)
    return "On by default." if default is True else f"By default {default}."


def _kind(field: FieldInfo, flag: Flag) -> Any:
    """What typer reads. An option with a form of its own, as a metavar shows, is left as text."""
    options = get_args(field.annotation)
    kind = options[0] if options[1:] == (type(None),) else field.annotation
    if date in (kind, *get_args(kind)):
        return datetime
    return kind if not flag.metavar and (kind in (bool, int, float) or get_origin(kind) is Literal) else str
