"""/static: the pages' style sheet, scripts and icon."""

import hashlib
from pathlib import Path

from fastapi import APIRouter, Response

from cogmatch.server.arena.web.inputs import make_not_found_error
from cogmatch.server.reporting.templating import BASE_STYLE

MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
CONTENTS = {
    path.name: path.read_bytes()
    for path in sorted(Path(__file__).with_name("static").iterdir())
    if path.suffix in MEDIA_TYPES
}
CONTENTS["style.css"] = BASE_STYLE.encode() + CONTENTS["style.css"]
DIGEST = hashlib.blake2b(b"".join(CONTENTS.values()), digest_size=6).hexdigest()

router = APIRouter()


def build_asset_url(name: str) -> str:
    """The URL changes with the contents, so a browser may cache it indefinitely."""
    return f"static/{name}?v={DIGEST}"


@router.get("/static/{name}")
async def get_asset(name: str) -> Response:
    if name not in CONTENTS:
        raise make_not_found_error("file")
    headers = {"Cache-Control": "max-age=31536000, immutable"}
    return Response(CONTENTS[name], headers=headers, media_type=MEDIA_TYPES[Path(name).suffix])
