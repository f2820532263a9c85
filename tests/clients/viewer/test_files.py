"""Replays from files and downloads, valid or corrupt, and the hosted platform's bundle."""

import functools
import gzip
import html
import json
import shlex
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from cogmatch.clients import viewer
from tests.clients.viewer.support import URL_PATTERN, build_replay, drop_file
from tests.docs import read_blocks
from tests.support import BackgroundCommand, run_cogmatch

REPLAY = build_replay("factory-commons", shifts=2, players=["Åsa", "Bea", "Cy"])
TEXT = json.dumps(REPLAY, ensure_ascii=False)
PLATFORM_POLICY = (
    "default-src 'none'; script-src 'self' 'unsafe-inline' 'wasm-unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob: https:; "
    "font-src 'self' data:; connect-src 'self' https: http:; media-src 'self' blob:; "
    "worker-src 'self' blob:; frame-src 'self'"
)


class PlatformHandler(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Content-Security-Policy", PLATFORM_POLICY)
        self.send_header("Access-Control-Allow-Origin", "*")
        super().end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def platform_url(tmp_path_factory):
    """The address of a static server that holds the bundle and a replay."""
    directory = tmp_path_factory.mktemp("platform_url")
    viewer.write_bundle(directory / "v1")
    (directory / "replay").write_bytes(gzip.compress(TEXT.encode()))
    (directory / "host.html").write_text(
        "<script>messages = []; onmessage = (event) => messages.push(event.data)</script>"
        '<iframe sandbox="allow-scripts" width="900" height="500"></iframe>'
    )
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(PlatformHandler, directory=directory)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def load_in_iframe(page, platform_url, url_suffix):
    """Return the messages that the bundle posts to its parent, up to the first after `loading`."""
    page.goto(f"{platform_url}/host.html")
    page.evaluate(
        "url => document.querySelector('iframe').src = url", f"{platform_url}/v1/index.html{url_suffix}"
    )
    page.evaluate("new Promise(function poll(done) { messages[1] ? done() : setTimeout(poll, 10, done) })")
    return page.evaluate("messages")


def choose_file(page, data):
    page.set_input_files("#file", {"name": "replay", "mimeType": "text/plain", "buffer": data})


def encode_with(**fields):
    return json.dumps(REPLAY | fields).encode()


@pytest.mark.parametrize("url_suffix", ["?replay=missing#replay={}", "?replay={}"])
def test_the_bundle_plays_in_a_sandbox_under_the_platforms_policy(url_suffix, page, platform_url):
    violations = []
    page.on("console", lambda message: "Content Security" in message.text and violations.append(message.text))
    messages = load_in_iframe(page, platform_url, url_suffix.format(quote(f"{platform_url}/replay", safe="")))
    assert messages == [{"src": "coworld-replay", "type": kind} for kind in ("loading", "ready")]
    frame = page.frame_locator("iframe")
    expect(frame.locator("#tick")).to_contain_text("Tick")
    for slot, name in enumerate(REPLAY["results"]["names"]):
        expect(frame.locator(".seat .name").nth(slot)).to_have_text(name)
        expect(frame.locator(".seat .name").nth(slot)).to_be_in_viewport()
    assert violations == []


def test_the_bundle_reports_a_missing_replay_to_the_user_and_the_host(page, platform_url):
    loading, error = load_in_iframe(page, platform_url, "#replay=missing")
    assert (loading["type"], error["type"]) == ("loading", "error")
    assert "404" in error["message"]
    expect(page.frame_locator("iframe").locator("#card")).to_contain_text("HTTP status 404")


def test_the_page_runs_no_script_but_its_own_and_still_fetches_from_elsewhere(page, platform_url, tmp_path):
    (tmp_path / "page.html").write_text(
        viewer.render_page().replace("</body>", "<script>ran = 1</script></body>")
    )
    page.goto(f"{(tmp_path / 'page.html').as_uri()}#replay={platform_url}/replay")
    expect(page.locator("#title")).to_have_text("Factory Commons")
    expect(page.locator("body")).to_have_css("display", "flex")
    assert page.evaluate("window.ran") is None


def test_a_dropped_replay_or_export_plays_and_has_no_link(page, platform_url):
    page.goto(f"{platform_url}/v1/index.html#replay={platform_url}/replay")
    link = page.url
    expect(page.locator("#link")).to_be_visible()
    for name, export in [("Plain", bytes.decode), ("Exported", viewer.render_page)]:
        drop_file(page, export(TEXT.replace("Bea", name).encode()))
        expect(page.locator(".seat .name")).to_have_text(["Åsa", name, "Cy"])
        expect(page.locator("#link")).to_be_hidden()
    page.goto(link)
    expect(page.locator(".seat .name")).to_have_text(["Åsa", "Bea", "Cy"])


def test_a_page_without_a_url_offers_no_link(page):
    export = html.escape(viewer.render_page(TEXT.encode()))
    page.set_content(f'<iframe width=900 height=700 srcdoc="{export}"></iframe>')
    expect(page.frame_locator("iframe").locator("#loop")).to_be_visible()
    expect(page.frame_locator("iframe").locator("#link")).to_be_hidden()


@pytest.mark.parametrize("removed_count", [len(viewer.render_page()) // 2, len(viewer.render_page()) // 10])
def test_a_truncated_export_says_so(removed_count, page, tmp_path):
    (tmp_path / "export.html").write_text(viewer.render_page(TEXT.encode())[:-removed_count])
    page.goto((tmp_path / "export.html").as_uri())
    expect(page.get_by_text("its file is truncated")).to_be_visible()


# Drops each variant of a replay that has one field removed or changed, and renders each tick that it affects.
# Returns the variants that neither play cleanly nor are rejected on loading.
FIND_BAD_MUTATIONS = """async ({ replay, replacements, stride }) => {
  const paths = new Map();
  (function collect(value, path, kind, ticks) {
    if (value?.k) [kind, ticks] = [`${kind}:${value.k}`, [value.t]];
    if (!paths.has(kind) && path.length) paths.set(kind, { path, ticks });
    if (typeof value !== "object" || ["frames", "opening", "config"].includes(path[0])) return;
    for (const key in value) collect(value[key], [...path, key], `${kind}.${+key >= 0 ? "" : key}`, ticks);
  })(replay, [], "", [0, 9999]);

  const failures = [];
  const status = document.getElementById("status");
  const scrubber = document.getElementById("scrubber");
  for (const { path, ticks } of [...paths.values()].filter((_, index) => index % stride === 0)) {
    for (const replacement of [undefined, ...replacements]) {
      const mutated = structuredClone(replay);
      path.slice(0, -1).reduce((value, key) => value[key], mutated)[path.at(-1)] = replacement;
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([JSON.stringify(mutated)], "replay"));
      status.textContent = "";
      await new Promise((resolve) => {
        const observer = new MutationObserver(() => resolve(observer.disconnect()));
        observer.observe(status, { childList: true });
        dispatchEvent(new DragEvent("drop", { dataTransfer }));
      });
      for (const tick of ticks) {
        scrubber.value = tick;
        scrubber.dispatchEvent(new Event("input"));
        const { textContent } = document.getElementById(status.textContent === "Error" ? "card" : "match");
        const symptom = textContent.match(/undefined|NaN|null|is not a f|not iterable|cannot be drawn/);
        if (symptom) failures.push(`${path.join(".")} = ${replacement}: ${symptom[0]}`);
      }
    }
  }
  return { fieldCount: paths.size, failures };
}"""


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "replay",
    [
        build_replay("factory-commons", "stripper", shifts=2),
        build_replay("fruit-market", rounds=2),
    ],
    ids=lambda replay: replay["setup"]["game"],
)
@pytest.mark.slow
def test_a_replay_with_any_field_missing_or_edited_plays_or_is_rejected(
    replay, open_page, platform_url, long
):
    page = open_page(viewport={"width": 320, "height": 200})
    page.goto(f"{platform_url}/v1/index.html")
    sample = {"replacements": ["x", -7], "stride": 1} if long else {"replacements": [], "stride": 4}
    result = page.evaluate(FIND_BAD_MUTATIONS, {"replay": replay} | sample)
    assert result["fieldCount"] > 100
    assert result["failures"] == []


def test_a_corrupt_file_names_its_cause_and_a_valid_one_opens_after_it(page, platform_url):
    page.goto(f"{platform_url}/v1/index.html")
    setup, frames = REPLAY["setup"], REPLAY["frames"]
    for data, cause in [
        (b"", "the file is empty"),
        (TEXT.encode()[:5000], "truncated or is not JSON"),
        (gzip.compress(TEXT.encode())[:500], "truncated or damaged"),
        (gzip.compress(b" " * 17 * 2**20, 1), "larger than the limit of 16 MiB"),
        (b"<!doctype html><p>", "a web page that contains no replay"),
        (encode_with(results=REPLAY["results"] | {"turns": 9}), "results.turns is 9, but 2 turns"),
        (b"[1]", "not a cogmatch replay"),
        (encode_with(version=2), "version 2, and this viewer reads version 1"),
        (encode_with(setup=setup | {"game": "chess"}), 'not "chess"'),
        (
            encode_with(setup=setup | {"board": {"cols": 26, "rows": 15}}),
            "replay.setup.board.machine is missing",
        ),
        (encode_with(turns=[{"orders": [], "events": [{"t": "0"}]}]), "turns[0].events[0].t should be"),
        (encode_with(frames=[*frames[:3], [1, 10**12]]), "frames[3] does not fit the 120 ticks"),
        (encode_with(frames=[*frames[:4], [1, 7]]), "frames[4] stops after 7 of the 120 ticks"),
        (encode_with(frames=frames[:5]), "a frame is too short"),
        (encode_with(results=REPLAY["results"] | {"names": ["Åsa"]}), "one entry per seat (3), not 1"),
    ]:
        choose_file(page, data)
        expect(page.locator("#card-text")).to_contain_text(cause)
    for encoding in ("utf-8-sig", "utf-16"):
        choose_file(page, TEXT.replace("Bea", encoding).encode(encoding))
        expect(page.locator(".seat .name")).to_have_text(["Åsa", encoding, "Cy"])


def test_the_commands_in_the_docs_open_the_viewer(page, tmp_path):
    text = "".join(block.text for block in read_blocks("docs/viewer.md") if block.tested_by)
    watch, replay, export, human = (shlex.split(line, comments=True)[1:] for line in text.splitlines())
    for command, status in [(watch, "Finished"), (replay, "Replay"), (human, "You are Bolt")]:
        with BackgroundCommand(*command, cwd=tmp_path) as started:
            page.goto(started.wait_for(URL_PATTERN)[0])
            expect(page.locator("#status")).to_have_text(status)
    run_cogmatch(*export, cwd=tmp_path)
    page.goto((tmp_path / export[-1]).as_uri())
    expect(page.locator(".seat .name").first).to_have_text("homesteader")
