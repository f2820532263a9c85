"""Formats an evaluation's summary as the lines and rows that the terminal and the HTML report share."""

from collections.abc import Mapping

from cogmatch.protocol.match.transcript import Usage
from cogmatch.server.evaluation.summary import Summary, parse_estimate
from cogmatch.server.reporting.formats import format_estimate

COLUMNS = ("population", "games", "distinct", "score", "gain", "co-players")
SUITE_COLUMNS = ("scenario", "games", "distinct", "score", "normalized", "co-players")
REPEAT_WARNING_RATIO = 4
"""From this ratio of games to distinct games, the legend says that more games will not help."""


def format_heading(summary: Summary) -> str:
    suite = f", suite {summary['suite']}" if "suite" in summary else ""
    rows = [row for bot in summary["bots"] for row in bot["populations"].values()]
    # A swept rule is in each population's name.
    rules = dict(rows[0].get("rules", {})) if rows else {}
    fixed_rules = {
        key: value for key, value in rules.items() if all(row["rules"][key] == value for row in rows)
    }
    copies = f", {rows[0]['copies']} copies" if rows and "copies" in rows[0] and not suite else ""
    return f"{format_rules(summary, fixed_rules)}{suite}{copies}, seed {summary['seed']}"


def format_rules(summary: Summary, overrides: Mapping[str, int]) -> str:
    details = [*summary["variants"], *(f"{key}={value}".lower() for key, value in overrides.items())]
    return f"{summary['game']} ({', '.join(details)})"


def list_columns(summary: Summary) -> tuple[str, ...]:
    return SUITE_COLUMNS if "suite" in summary else COLUMNS


def format_legend(summary: Summary) -> list[str]:
    lines = [
        "Means with 95% intervals. distinct: games that were not repeats.",
        f"gain, co-players: the difference from {summary['baseline']} in the same seat, deal and population.",
    ]
    if "suite" in summary:
        lines[1:] = [
            "normalized: 0 is the score of the worst reference bot in that scenario, and 1 that of the best.",
            f"co-players: the difference from {summary['baseline']} in the same seats and deal.",
        ]
    rows = [row for bot in summary["bots"] for row in bot["populations"].values()]
    if any(row["games"] >= REPEAT_WARNING_RATIO * row["distinct"] for row in rows):
        lines.append("Repeats do not narrow an interval, so more games will not help where few are distinct.")
    return lines


def format_rows(bot: Summary) -> list[list[str]]:
    """Return one row per population, with the cells of `list_columns`, and one for a suite's mean."""
    rows = [
        [
            name,
            str(row["games"]),
            str(row["distinct"]),
            format_estimate(parse_estimate(row["score"])),
            _format_normalized(row["normalized"]) if "normalized" in row else _format_difference(row["gain"]),
            _format_difference(row["table_mates"]),
        ]
        for name, row in bot["populations"].items()
    ]
    if "suite_score" in bot:
        rows.append(["mean", "", "", "", _format_normalized(bot["suite_score"]), ""])
    return rows


def list_bots(summary: Summary) -> list[Summary]:
    """Return the bots under test, and the co-players that run in a process."""
    return [*summary["bots"], *summary.get("co_players", [])]


def format_usage(summary: Summary) -> list[str]:
    """Return a line for each bot that called a language model, and one for the total if that differs."""
    usages = [(bot["name"], bot["usage"]) for bot in list_bots(summary) if bot["usage"]]
    if summary["usage"] and all(usage != summary["usage"] for _, usage in usages):
        usages.append(("All seats", summary["usage"]))
    return [f"{name} used {Usage(**usage).format_totals()}." for name, usage in usages]


def format_assignment(game: Summary) -> str:
    return f"{game['population']}, {game['variant']}, seed {game['seed']}, slot {game['slot']}"


def format_problems(bot: Summary) -> list[str]:
    name, lines = bot["name"], []
    for fault in bot["faults"]:
        turn = {0: "before turn 1", None: "after the last turn"}.get(fault["turn"], f"turn {fault['turn']}")
        count = f"; {fault['times']} times at all its seats" if fault["times"] > 1 else ""
        separator = "\n" if "\n" in fault["cause"] else " "
        lines.append(f"{name}, {turn} ({format_assignment(fault)}{count}):{separator}{fault['cause']}")
    if any(fault["kind"] in ("late", "hung") for fault in bot["faults"]):
        lines.append(f"If {name} only needs more time, raise --turn-seconds.")
    if 0 < bot["fallbacks"] == bot["turns"]:
        lines.append(
            f"The fallback played all of {name}'s {bot['turns']} turns, so the scores are not its own."
        )
    elif bot["fallbacks"]:
        lines.append(f"The fallback played {bot['fallbacks']} of {name}'s {bot['turns']} turns.")
    if bot["dropped"]:
        lines.append(f"{name} was dropped: {bot['dropped']}.")
    return lines


def format_comparison(comparison: Summary) -> list[str]:
    lines = [format_comparison_heading(comparison)]
    if len(populations := comparison["populations"]) > 1:
        lines += [f"  {name}: {_format_difference(estimate)}" for name, estimate in populations.items()]
    return [*lines, format_verdict(comparison)] if comparison["verdict"] else lines


def format_comparison_heading(comparison: Summary) -> str:
    difference = _format_difference(comparison["difference"])
    return f"{comparison['first']} minus {comparison['second']}: {difference}"


def format_verdict(comparison: Summary) -> str:
    verdict = comparison["verdict"]
    winner = (
        f" ({comparison[verdict['winner']]}, after {verdict['pairs']} pairs)" if verdict["winner"] else ""
    )
    return f"Verdict: {verdict['explanation']}{winner}."


def _format_normalized(estimate: Summary | None) -> str:
    return format_estimate(parse_estimate(estimate), digits=2)


def _format_difference(estimate: Summary | None) -> str:
    return format_estimate(parse_estimate(estimate), signed=True)
