import json

from playwright.sync_api import expect

from tests.browser import PHONE, browser, check_accessibility, open_page, page
from tests.support import run_cogmatch

__all__ = ["browser", "open_page", "page"]

NAME = '<img src=x onerror="throw 1">&amp;.py'
CAUSE = "</pre></main><script>throw 2</script>"
BOT = f"def bot(view):\n    assert view['turn'] != 2, {CAUSE!r}\n    return {{'job': 'idle'}}"


def test_the_report_escapes_names_shows_the_terminals_figures_and_opens_the_worst_games(tmp_path, page):
    (tmp_path / NAME).write_text(BOT)
    args = "eval", "factory-commons", NAME, "steward", "--games", 3, "--json", "--html", "r.html"
    summary = json.loads(run_cogmatch(*args, cwd=tmp_path).stdout)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "r.html").as_uri())

    comparison, *bots = page.locator("h2").all_inner_texts()
    assert comparison.startswith(f"{NAME} minus steward: {summary['comparison']['difference']['mean']:+.1f}")
    assert bots == [NAME, "steward"]
    expect(page.locator("pre").first).to_contain_text(f"AssertionError: {CAUSE}")
    expect(page.locator("table.results").last.locator("tr").nth(1)).to_contain_text("cooperators3327.7 ± ")
    expect(page.locator("table.estimates")).to_have_count(7)

    for name, estimate in summary["comparison"]["populations"].items():
        row = page.locator("#comparison tr", has_text=name)
        expect(row).to_contain_text(f"{estimate['mean']:+.1f} ± {estimate['margin']:.1f}")
    expect(page.locator("section").last).to_contain_text("It never scored less than steward")
    expect(page.locator("summary")).to_have_count(3)
    check_accessibility(page)

    expect(page.locator("iframe")).to_have_count(0)
    worst = page.locator("summary").first
    expect(worst).to_contain_text(f"({summary['bots'][0]['worst'][0]['gain']:+} against steward)")
    worst.click()
    viewer = page.frame_locator("iframe")
    expect(viewer.locator("#board")).to_be_visible()
    expect(viewer.locator("body")).to_contain_text(NAME)
    assert page.locator("img").count() == viewer.locator("img[src=x]").count() == 0
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [page.url]

    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
