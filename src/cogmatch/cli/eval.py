"""cogmatch eval"""

from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from cogmatch.cli import experiment
from cogmatch.cli.options import BOT_HELP, VARIANT_HELP, ConfigFile, GameName
from cogmatch.cli.terminal import print_status, sanitize_text
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.text.names import find_game


def evaluate_bots(
    game_name: GameName,
    bots: Annotated[list[str], typer.Argument(metavar="BOT...", help=BOT_HELP, show_default=False)],
    games: Annotated[
        int, typer.Option(min=1, max=experiment.MAX_GAMES, help="The number of games per bot and population.")
    ] = 120,
    against: Annotated[
        list[str] | None,
        typer.Option(
            metavar="BOT[,BOT...]",
            help="A population (cooperators, defectors, free-riders, self-play; default: all), "
            "or any bots, joined by commas. May be repeated.",
        ),
    ] = None,
    copies: Annotated[
        int | None, typer.Option(min=1, help="The number of seats that the bot takes. Default: 1.")
    ] = None,
    suite: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="Play the game's scenario suite: a version, or latest."),
    ] = None,
    rule_settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE[,VALUE...]", help="Set a rule, or sweep its values. May be repeated."
        ),
    ] = None,
    variant: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"May be repeated, or all. {VARIANT_HELP}")
    ] = None,
    config_file: ConfigFile = None,
    seed: experiment.Seed = 0,
    stop_early: Annotated[
        bool, typer.Option("--stop-early", help="With two bots, stop as soon as there is a verdict.")
    ] = False,
    turn_seconds: experiment.TurnSeconds = None,
    as_json: experiment.AsJson = False,
    results: experiment.ResultsFile = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a report with plots and the worst games.")
    ] = None,
    replays: Annotated[Path | None, typer.Option(metavar="DIR", help="Save each bot's worst games.")] = None,
    workers: experiment.Workers = None,
    sockets: Annotated[
        bool, typer.Option("--sockets", help="Give Python bots a new process for each game, as `play` does.")
    ] = False,
) -> None:
    """Measure bots over many games, rotated through slots and deals, against the game's baseline."""
    from cogmatch.server import files
    from cogmatch.server.evaluation import populations as population_options
    from cogmatch.server.evaluation.evaluate import Evaluation
    from cogmatch.server.evaluation.plan import Plan
    from cogmatch.server.evaluation.result_table import ResultTable
    from cogmatch.server.evaluation.summary import build_summary

    game = find_game(game_name)
    if stop_early and len(bots) != 2:
        raise InvalidInputError(f"--stop-early compares two bots, not {len(bots)}")
    if suite is None:
        version = None
        populations = population_options.build_populations(
            population_options.parse_co_players(game, against or []),
            experiment.load_configs(game, variant or [], config_file, turn_seconds),
            copies or 1,
            population_options.parse_sweep(game, rule_settings or []),
        )
    else:
        if against or copies or rule_settings or variant or config_file or stop_early:
            raise InvalidInputError(
                "--suite fixes the co-players, rules and games; "
                "omit --against, --copies, --set, --variant, --config and --stop-early"
            )
        version, scenario_suite = population_options.find_suite(game, suite)
        configs = experiment.load_configs(game, ["all"], None, turn_seconds)
        populations = population_options.build_scenario_populations(scenario_suite, configs)
    bot_specs = experiment.find_bots(game, bots)
    co_players = population_options.find_co_players(game, populations, bot_specs)
    plan = Plan(game, bot_specs, populations, co_players, games, seed, stop_early, sockets, version)
    result_table = ResultTable(results) if results else None
    replay_paths = [_list_replay_paths(replays, index + 1) for index in range(len(bots))] if replays else []
    files.check_outputs(
        [html, results, *chain.from_iterable(replay_paths)],
        [config_file, *files.list_bot_files([*bots, *co_players])],
    )

    evaluation = Evaluation(plan, result_table)
    with experiment.monitor_run(games * len(populations)) as advance:
        evaluation.run(workers, advance)

    summary = build_summary(evaluation)
    experiment.print_summary(summary, as_json, _print_tables)
    experiment.write_results(result_table)
    if html:
        from cogmatch.server.evaluation.report import render_report

        files.write_location(html, render_report(evaluation, summary).encode())
        print_status(f"Wrote {html}")
    for aggregate, paths in zip(evaluation.aggregates, replay_paths):
        for worst_game, path in zip(aggregate.worst_games, paths):
            files.write_location(path, worst_game.serialize_replay())
            print_status(f"Wrote {path}: {aggregate.bot.name} in slot {worst_game.assignment.slot}")
    raise typer.Exit(evaluation.has_failed)


def _list_replay_paths(directory: Path, bot_number: int) -> list[Path]:
    from cogmatch.server.evaluation.aggregation import WORST_GAME_COUNT

    return [directory / f"bot{bot_number}-worst{rank}.json" for rank in range(1, WORST_GAME_COUNT + 1)]


def _print_tables(summary: dict[str, Any]) -> None:
    from cogmatch.server.evaluation import text

    if not (measured_bots := [bot for bot in summary["bots"] if bot["populations"]]):
        return
    print(text.format_heading(summary))
    for bot in measured_bots:
        print(sanitize_text(f"\n{bot['name']}"))
        experiment.print_table(text.list_columns(summary), text.format_rows(bot))
    print("", *text.format_legend(summary), sep="\n", flush=True)
    if summary["comparison"]:
        print(sanitize_text("\n".join(["", *text.format_comparison(summary["comparison"])])), flush=True)
