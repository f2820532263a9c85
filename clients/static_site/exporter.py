"""Downloads the pages and replays of a static site."""

import html
import re
import time
from collections import Counter, deque
from collections.abc import Iterator
from urllib.parse import quote, unquote_plus

import httpx
import orjson

from cogmatch.clients import viewer
from cogmatch.clients.sdk.lobby import normalize_arena_url
from cogmatch.clients.static_site import rewriter
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.proxies import is_loopback

EXPORTED_URL = re.compile(
    r"(?P<html>|competitions/[^/]+|tournaments|(ladders|tournaments)/[^/?]+(/bot\?name=.*)?)(\?cursor=\d+)?"
    r"|api/.+/standings\.(?P<csv>csv)|static/[\w.-]+\.(?:(?P<css>css)|(?P<svg>svg))(\?.*)?"
)
"""Of normalized URLs. A bot's later pages of co-players are omitted, because their number is quadratic."""
MATCH_URL = re.compile(r"matches/([0-9a-f]{16})")
MAX_RATE_LIMIT_RETRIES = 30


class SiteExporter:
    """Reads the arena as an anonymous visitor, so the site can hold nothing private."""

    def __init__(self, arena_url: str) -> None:
        self._url = normalize_arena_url(arena_url)
        self._client = httpx.Client(timeout=60, trust_env=not is_loopback(httpx.URL(self._url).host))
        self._file_names: dict[str, str] = {}
        self._stem_counts: Counter[str] = Counter()

    def build_files(self, replay_count: int, match_ids: list[str]) -> Iterator[tuple[str, bytes]]:
        """Yield each file's name and content."""
        pages: dict[str, rewriter.StaticPage] = {}
        competitions = orjson.loads(self._download_file("api/competitions?limit=500", required=True))["items"]
        queue = deque(["", "tournaments", *(f"competitions/{each['id']}" for each in competitions)])
        replay_ids = dict.fromkeys(match_ids)
        while queue:
            if (url := queue.popleft()) in self._file_names or not (parts := EXPORTED_URL.fullmatch(url)):
                continue
            if not (content := self._download_file(url, required=not url)):
                continue
            suffix = next(name for name, value in parts.groupdict().items() if value is not None)
            name = self._add_file(url, suffix)
            if suffix != "html":
                yield name, content + (rewriter.HIDE_DYNAMIC_STYLE.encode() if suffix == "css" else b"")
                continue
            text = content.decode()
            pages[name] = rewriter.StaticPage(text if url else _add_replay_links(text, match_ids))
            links = pages[name].list_links()
            queue += (rewriter.normalize_url(link.partition("#")[0]) for link in links)
            if "/bot?" in url:  # A link to a fault has a fragment, so these are its recent matches.
                recent_ids = [found[1] for found in map(MATCH_URL.fullmatch, links) if found]
                replay_ids |= dict.fromkeys(recent_ids[:replay_count])

        for match_id in replay_ids:
            url = f"matches/{quote(match_id, safe='')}"
            if replay := self._download_file(f"{url}/replay.json", required=match_id in match_ids):
                yield self._add_file(url, "html"), viewer.render_page(replay).encode()
        for name, page in pages.items():
            yield name, page.render_html(self._file_names).encode()

    def _add_file(self, url: str, suffix: str) -> str:
        """Return a new file name that is valid, and distinct, on every file system."""
        readable = unquote_plus(url).replace("name=", "").partition("?v=")[0].removesuffix(f".{suffix}")
        stem = re.sub("[^a-z0-9]+", "-", readable.lower()).strip("-")[:120] or "index"
        self._stem_counts[stem] += 1
        number = f"_{self._stem_counts[stem]}" if self._stem_counts[stem] > 1 else ""
        name = self._file_names[url] = f"{stem}{number}.{suffix}"
        return name

    def _download_file(self, url: str, required: bool) -> bytes:
        """Return nothing if `url` is not `required` and has gone, as an aborted match's replay has."""
        for _ in range(MAX_RATE_LIMIT_RETRIES):
            try:
                response = self._client.get(f"{self._url}/{url}")
            except httpx.HTTPError as error:
                raise InvalidInputError(f"could not reach the arena at {self._url}: {error}") from None
            if response.status_code != httpx.codes.TOO_MANY_REQUESTS:
                break
            time.sleep(1)
        if response.is_success:
            return response.content
        if response.status_code in (httpx.codes.NOT_FOUND, httpx.codes.GONE) and not required:
            return b""
        raise InvalidInputError(f"{response.url}: HTTP {response.status_code} {response.reason_phrase}")


def _add_replay_links(home_page: str, match_ids: list[str]) -> str:
    """The other pages link only to recent matches."""
    items = "".join(
        f'<li><a href="matches/{each}">Match {each}</a></li>' for each in map(html.escape, match_ids)
    )
    section = f'<section class="panel"><h2>Chosen replays</h2><ol>{items}</ol></section>' if items else ""
    return home_page.replace("</main>", f"{section}</main>")
