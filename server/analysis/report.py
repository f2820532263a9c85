"""Renders an analysis as one self-contained HTML page."""

from cogmatch.server.analysis import text
from cogmatch.server.evaluation.summary import Summary, parse_estimate
from cogmatch.server.evaluation.text import format_problems, format_usage
from cogmatch.server.reporting.charts import LineChart
from cogmatch.server.reporting.templating import create_environment


def render_report(title: str, summary: Summary) -> str:
    # A seat with x other seats of the first bot is in mix x + 1 if it plays the first bot, and else in mix x.
    first = [parse_estimate(row["first"]) for row in summary["schelling"][1:]]
    second = [parse_estimate(row["second"]) for row in summary["schelling"][:-1]]
    metric_charts = {
        name: LineChart([[parse_estimate(row[name]) for row in summary["outcomes"]]])
        for name in text.METRIC_DESCRIPTIONS
    }
    template = create_environment(__package__).get_template("report.html")
    return template.render(
        title=title,
        summary=summary,
        schelling_chart=LineChart([first, second]),
        metric_charts=metric_charts,
        problems=[line for bot in summary["bots"] for line in format_problems(bot)],
        usage_lines=format_usage(summary),
        text=text,
    )
