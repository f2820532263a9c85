"""The Jinja environment and base style sheet for HTML output."""

from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from cogmatch.clients.viewer import PALETTE_PATH
from cogmatch.server.reporting import charts
from cogmatch.server.reporting.formats import format_estimate, format_percent

BASE_STYLE = PALETTE_PATH.read_text("utf-8") + (files(__package__) / "base.css").read_text("utf-8")
REPORT_STYLE = BASE_STYLE + (files(__package__) / "report.css").read_text("utf-8")


def create_environment(package: str) -> Environment:
    """Return an autoescaping environment for the `templates` directories of `package` and of this one."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(REPORT_STYLE=REPORT_STYLE, charts=charts, zip=zip)
    environment.filters.update(estimate=format_estimate, percent=format_percent, thousands="{:,}".format)
    return environment
