"""Rewrites an arena's pages so that they work as files, with no server and no script."""

from collections.abc import Mapping
from functools import lru_cache
from html import escape
from html.parser import HTMLParser
from itertools import groupby
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode

REMOVED_ELEMENTS = frozenset({"script", "form", "button"})
HIDE_DYNAMIC_STYLE = """
[data-live-only], :is(nav, .heading) a:not([href]), a:not([href]) .pill.replay { display: none !important; }
"""


@lru_cache(maxsize=4096)
def normalize_url(url: str) -> str:
    """Return one spelling of a URL that is relative to the arena's root."""
    path, _, query = url.partition("?")
    return unquote(path).removeprefix("./") + (f"?{urlencode(sorted(parse_qsl(query)))}" if query else "")


class Link(NamedTuple):
    attribute: str
    url: str


class StaticPage(HTMLParser):
    """A page without its dynamic elements. Its links are resolved later, when every file has a name."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self._parts: list[str | Link] = []
        self._removed_depth = 0
        self.feed(html)
        self.close()
        # An export holds every page in memory, and a page has thousands of parts.
        groups = groupby(self._parts, lambda part: isinstance(part, str))
        self._parts = [
            part for is_text, parts in groups for part in (["".join(map(str, parts))] if is_text else parts)
        ]

    def list_links(self) -> list[str]:
        """Return the URLs that the page refers to, in order."""
        return [part.url for part in self._parts if isinstance(part, Link)]

    def render_html(self, file_names: Mapping[str, str]) -> str:
        """Point each link at its file in `file_names`, which is by normalized URL, and disable the others."""

        def render_link(link: Link) -> str:
            url, separator, fragment = link.url.partition("#")
            file_name = file_names.get(normalize_url(url))
            return f' {link.attribute}="{escape(file_name + separator + fragment)}"' if file_name else ""

        return "".join(part if isinstance(part, str) else render_link(part) for part in self._parts)

    def handle_decl(self, decl: str) -> None:
        self._parts.append(f"<!{decl}>")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._removed_depth += tag in REMOVED_ELEMENTS
        if self._removed_depth or tag == "base":
            return
        self._parts.append(f"<{tag}")
        for name, value in attrs:
            is_link = name in ("href", "src")
            self._parts.append(Link(name, value or "") if is_link else f' {name}="{escape(value or "")}"')
        self._parts.append(">")

    def handle_endtag(self, tag: str) -> None:
        if not self._removed_depth:
            self._parts.append(f"</{tag}>")
        self._removed_depth -= tag in REMOVED_ELEMENTS

    def handle_data(self, data: str) -> None:
        if not self._removed_depth:
            self._parts.append(escape(data, quote=False))
