"""cogmatch analyze"""

from pathlib import Path
from typing import Annotated, Any

import typer

from cogmatch.cli import experiment
from cogmatch.cli.options import BOT_HELP, ConfigFile, GameName, Variant
from cogmatch.cli.terminal import print_status, sanitize_text
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.text.names import find_game


def analyze_bots(
    game_name: GameName,
    first: Annotated[str, typer.Argument(metavar="FIRST", help=BOT_HELP, show_default=False)],
    second: Annotated[str, typer.Argument(metavar="SECOND", help="Another bot.", show_default=False)],
    games: Annotated[
        int, typer.Option(min=1, max=experiment.MAX_GAMES, help="The number of games per mix.")
    ] = 120,
    variant: Variant = None,
    rule_settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Set a rule. May be repeated.")
    ] = None,
    config_file: ConfigFile = None,
    seed: experiment.Seed = 0,
    turn_seconds: experiment.TurnSeconds = None,
    as_json: experiment.AsJson = False,
    results: experiment.ResultsFile = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report with plots.")] = None,
    workers: experiment.Workers = None,
) -> None:
    """Play every mix of two bots, and test whether they form a social dilemma."""
    from cogmatch.server import files
    from cogmatch.server.analysis.mixes import Analysis
    from cogmatch.server.analysis.summary import build_summary
    from cogmatch.server.evaluation.populations import override_rules, parse_sweep
    from cogmatch.server.evaluation.result_table import ResultTable

    game = find_game(game_name)
    configs = experiment.load_configs(game, [variant] if variant else [], config_file, turn_seconds)
    sweep = parse_sweep(game, rule_settings or [])
    if len(configs) > 1 or any(len(values) > 1 for values in sweep.values()):
        raise InvalidInputError("an analysis has one set of rules; run it once for each variant or value")
    overrides = {key: value for key, (value,) in sweep.items()}
    ((variant_name, config),) = configs.items()
    if (config := override_rules(config, overrides)).seats < 2:
        raise InvalidInputError("num_agents: an analysis needs at least 2 seats")
    first_bot, second_bot = experiment.find_bots(game, [first, second])
    result_table = ResultTable(results) if results else None
    files.check_outputs([html, results], [config_file, *files.list_bot_files([first, second])])

    analysis = Analysis(config, variant_name, first_bot, second_bot, games, seed)
    with experiment.monitor_run(analysis.games) as advance:
        analysis.run(workers, advance, result_table)

    summary = build_summary(analysis, overrides)
    experiment.print_summary(summary, as_json, _print_tables)
    experiment.write_results(result_table)
    if html and summary["games"]:
        from cogmatch.server.analysis.report import render_report

        files.write_location(html, render_report(game.title, summary).encode())
        print_status(f"Wrote {html}")
    raise typer.Exit(analysis.has_failed)


def _print_tables(summary: dict[str, Any]) -> None:
    from cogmatch.server.analysis import text

    if not summary["games"]:
        return
    print(text.format_heading(summary), end="\n\n")
    experiment.print_table(text.list_mix_columns(summary), text.format_mix_rows(summary))
    print(sanitize_text("\n".join(["", *text.format_legend(summary), ""])), flush=True)
    if summary["dilemma"]:
        experiment.print_table(text.CONDITION_COLUMNS, text.format_condition_rows(summary))
        print(sanitize_text(f"\n{text.format_verdict(summary)}"), flush=True)
