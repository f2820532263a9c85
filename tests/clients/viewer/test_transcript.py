from playwright.sync_api import expect

from tests.clients.viewer.support import drop_file, find_clipped_text, go_to_end
from tests.support import ROOT, BackgroundCommand

REPLAY = ROOT / "tests/samples/transcript-v1-replay.json"
TRANSCRIPT = ROOT / "tests/samples/transcript-v1.jsonl"


def test_a_transcript_is_shown_at_its_turn_and_only_beside_its_own_replay(page, tmp_path):
    with BackgroundCommand(
        "replay", REPLAY, "--transcript", TRANSCRIPT, "--port", 0, cwd=tmp_path
    ) as command:
        address = command.wait_for(r"(http://\S+)/client/replay")[1]
        page.goto(f"{address}/client/replay#tick=0")
        assert "needs repair" not in page.request.get(f"{address}/replay.json").text()
    panel = page.locator("#transcript")
    expect(panel.locator("h2")).to_have_text("Bolt (small), turn 1")
    expect(panel.get_by_text("It needs repair. </script><b>Not markup.</b>")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_text("Save replay").click()
    assert "needs repair" not in download.value.path().read_text()

    page.keyboard.press("]")
    for text in (
        "turn 2",
        "HTTP 529",
        "not valid JSON",
        "Attempt 3",
        'Order: {"notes":"Watch Cotter.","job":"eat"}',
    ):
        expect(panel).to_contain_text(text)
    assert find_clipped_text(page) == []
    go_to_end(page)
    expect(panel).to_contain_text("Passed: the reply was truncated")

    page.keyboard.press("2")
    expect(panel).to_have_count(0)
    page.keyboard.press("1")
    expect(panel).to_be_visible()
    drop_file(page, (ROOT / "tests/samples/replay-v1-factory-commons.json").read_text())
    expect(panel).to_have_count(0)
