import orjson
import pytest
from playwright.sync_api import expect

from cogmatch.clients import viewer
from tests.browser import browser, open_page, page

__all__ = ["browser", "open_page", "page"]


@pytest.fixture
def show_replay(page, tmp_path):
    """Opens a replay's export from disk, with a fragment such as `tick=5`."""

    def open_export(replay, fragment=""):
        export = tmp_path / f"{len(list(tmp_path.iterdir()))}.html"
        export.write_text(viewer.render_page(orjson.dumps(replay)))
        page.goto(f"{export.as_uri()}#{fragment}")
        expect(page.locator("#board")).to_be_visible()

    return open_export
