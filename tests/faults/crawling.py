"""Fetches everything that one credential can read from an arena, in a form that can be compared."""

import html
import io
import re
import zipfile
from urllib.parse import urldefrag, urljoin

from cogmatch.server.arena.web.access import CSRF_HEADER, SESSION_COOKIE

MASKS = {
    r'"(deadline_ms|created_at)":[\d.]+': r"\1",
    r"<time .*?</time>|\d+ d \d+ h \d+ min": "TIME",
    r"(?m)^(process_\w+|\w+_created(\{.*\})?) .*$": r"\1",  # The process's own start, CPU time and memory.
}


def mask_transcript(transcript, arena, ids):
    def mask_text(text):
        for index, identifier in enumerate(ids):
            text = text.replace(identifier, f"ID{index}")
            text = text.replace(f"<code>{identifier[:6]}</code>", f"ID{index}")  # Pages abbreviate an id.
        for pattern, replacement in MASKS.items():
            text = re.sub(pattern, replacement, text)
        return text.replace(f"127.0.0.1:{arena.port}", "ARENA")

    return {mask_text(source): mask_text(text) for source, text in transcript.items()}


def sign_in(arena, token):
    """Return the headers of a browser session of `token`."""
    response = arena.anonymous.post("/api/session", headers={"Authorization": f"Bearer {token}"})
    arena.anonymous.cookies.clear()
    cookie = f"{SESSION_COOKIE}={response.cookies[SESSION_COOKIE]}"
    return {"Cookie": cookie, CSRF_HEADER: response.json()["csrf_token"]}


def read_body(response):
    if response.headers.get("content-type") != "application/zip":
        return response.text
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        return str({name: archive.read(name) for name in archive.namelist()})


def crawl_pages(arena, paths, headers):
    """Fetch `paths` and every page that they link to. Return the responses by path."""
    seen, queue = {}, list(paths)
    while queue:
        if (path := queue.pop(0)) in seen:
            continue
        response = arena.anonymous.get(path, headers=headers)
        assert response.status_code != 429
        head = {
            name: value for name, value in response.headers.items() if name not in ("date", "content-length")
        }
        seen[path] = f"{response.status_code} {head}\n{read_body(response)}"
        base, links = str(response.url), [response.headers.get("location", "")]
        if "html" in response.headers.get("content-type", "") and "/client/" not in path:
            base = urljoin(base, "".join(re.findall(r'<base href="(.*?)"', response.text)))
            links = re.findall(r'<(?:a|link|script|img)\b[^>]*?(?:href|src)="(.*?)"', response.text)
        urls = [urldefrag(urljoin(base, html.unescape(link))).url for link in links]
        queue += [url.removeprefix(arena.url) for url in urls if url.startswith(f"{arena.url}/")]
    return seen


def list_api_paths(arena, **values):
    """Yield the path of every GET in the OpenAPI schema, with each of `values`, or 1, for its parameters."""
    for path, operations in arena.anonymous.get("/openapi.json").json()["paths"].items():
        paths = [path] if "get" in operations else []
        for name in re.findall(r"{(\w+)}", path):
            paths = [
                each.replace(f"{{{name}}}", value) for each in paths for value in values.get(name, ["1"])
            ]
        yield from paths
