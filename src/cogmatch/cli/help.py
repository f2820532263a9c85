"""The format of `--help`."""

from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption


class _Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _clear_flag_metavars(ctx)
        super().format_help(ctx, formatter)


class _Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _clear_flag_metavars(ctx)
        super().format_help(ctx, formatter)


def hide_flag_types(*apps: typer.Typer) -> None:
    """Typer lists a flag as `--json <bool>`, as if it took a value. Call this after adding the commands."""
    for app in apps:
        app.info.cls = _Group
        for command in app.registered_commands:
            command.cls = _Command


def _clear_flag_metavars(ctx: Any) -> None:
    for parameter in ctx.command.get_params(ctx):
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
