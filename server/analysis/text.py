"""Formats an analysis's summary as the lines and rows that the terminal and the HTML report share."""

from cogmatch.server.analysis.dilemma import is_positive
from cogmatch.server.analysis.metrics import Metrics
from cogmatch.server.analysis.summary import CONDITIONS
from cogmatch.server.evaluation.summary import Summary, parse_estimate
from cogmatch.server.evaluation.text import format_rules
from cogmatch.server.reporting.formats import format_estimate

METRIC_DESCRIPTIONS = {
    "efficiency": "the mean score of all seats",
    "equality": "1 minus the Gini coefficient of the scores",
    "sustainability": "when points are scored on average, from 0 (the start) to 1 (the end)",
}
CONDITION_DESCRIPTIONS = {
    "mutual_gain": "all {cooperator}, minus all {defector}",
    "exploitation": "all {cooperator}, minus a lone {cooperator}",
    "fear": "all {defector}, minus a lone {cooperator}",
    "greed": "a lone {defector}, minus all {cooperator}",
}
CONDITION_COLUMNS = ("condition", "difference", "holds", "compares")


def format_heading(summary: Summary) -> str:
    return (
        f"{format_rules(summary, summary['rules'])}, seed {summary['seed']}, {summary['games']} games per mix"
    )


def list_mix_columns(summary: Summary) -> list[str]:
    return ["mix", summary["first"], summary["second"], *Metrics._fields]


def format_mix_rows(summary: Summary) -> list[list[str]]:
    seat_count = len(summary["schelling"]) - 1
    return [
        [
            f"{scores['first_count']}:{seat_count - scores['first_count']}",
            *(format_estimate(parse_estimate(scores[key])) for key in ("first", "second")),
            *(
                format_estimate(parse_estimate(outcome[name]), digits=1 if name == "efficiency" else 2)
                for name in Metrics._fields
            ),
        ]
        for scores, outcome in zip(summary["schelling"], summary["outcomes"])
    ]


def format_legend(summary: Summary) -> list[str]:
    is_exact = all(row["efficiency"]["margin"] == 0 for row in summary["outcomes"])
    return [
        "Exact means: each seating always gave the same game." if is_exact else "Means with 95% intervals.",
        f"mix: the seats of {summary['first']} and of {summary['second']}.",
        *(f"{name}: {description}." for name, description in METRIC_DESCRIPTIONS.items()),
    ]


def format_condition_rows(summary: Summary) -> list[list[str]]:
    """Return one row per condition, with the cells of `CONDITION_COLUMNS`."""
    dilemma, rows = summary["dilemma"], []
    cooperator, defector = get_role_names(summary)
    for name in CONDITIONS:
        estimate = parse_estimate(dilemma[name])
        answer = {True: "yes", False: "no", None: "undecided"}[is_positive(estimate) if estimate else None]
        description = CONDITION_DESCRIPTIONS[name].format(cooperator=cooperator, defector=defector)
        rows.append([name.replace("_", " "), format_estimate(estimate, signed=True), answer, description])
    return rows


def format_verdict(summary: Summary) -> str:
    dilemma = summary["dilemma"]
    if dilemma["is_dilemma"] is None:
        return "Undecided: the intervals are too wide to tell whether this is a social dilemma."
    if not dilemma["is_dilemma"]:
        return "Not a social dilemma: that needs mutual gain, exploitation, and fear or greed."
    cooperator, defector = get_role_names(summary)
    kind = f" ({dilemma['kind']})" if dilemma["kind"] else ""
    return f"A social dilemma{kind}: {cooperator} cooperates, and {defector} defects."


def get_role_names(summary: Summary) -> tuple[str, str]:
    """Return the names of the cooperator and the defector."""
    names = summary["first"], summary["second"]
    return names if summary["dilemma"]["cooperator"] == "first" else (names[1], names[0])
