"""Renders an evaluation as one self-contained HTML page."""

from itertools import chain

from cogmatch.clients import viewer
from cogmatch.server.evaluation import text
from cogmatch.server.evaluation.evaluate import Evaluation
from cogmatch.server.evaluation.summary import Summary, parse_estimate
from cogmatch.server.reporting.templating import create_environment


def render_report(evaluation: Evaluation, summary: Summary) -> str:
    environment = create_environment(__package__)
    environment.filters["parse_estimate"] = parse_estimate
    return environment.get_template("report.html").render(
        title=evaluation.plan.game.title,
        summary=summary,
        aggregates=evaluation.aggregates,
        text=text,
        flatten=chain.from_iterable,
        render_viewer=viewer.render_page,
    )
