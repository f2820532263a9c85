"""The browser viewer as one self-contained page. Its source is in `app/`."""

import base64
import gzip
import hashlib
import logging
import re
from functools import cache
from pathlib import Path

from cogmatch.clients.viewer.bundler import PRELUDE, Bundler
from cogmatch.engine import GAMES
from cogmatch.plugins import load_plugin

APP = Path(__file__).parent / "app"
PALETTE_PATH = APP / "palette.css"
REPLAY_TAG = '<script id="embedded-replay" type="application/gzip">'
TRANSCRIPTS_TAG = '<script id="embedded-transcripts" type="application/json">'
MAIN_SCRIPT = re.compile(r'<script [^>]*src="main\.js"></script>')

logger = logging.getLogger(__name__)


def render_page(replay: bytes | None = None, transcripts: str | None = None) -> str:
    """Return a page that plays the JSON `replay`, or without one, the source that the page's URL names.

    `transcripts` is a JSON list, which the page shows beside `replay`.
    """
    if replay is None:
        return _render_template()
    # Base64 prevents a player's name or `say` from closing the script element.
    encoded = base64.b64encode(gzip.compress(replay, mtime=0)).decode()
    prefix = f"{TRANSCRIPTS_TAG}{transcripts.replace('<', r'\u003c')}</script>" if transcripts else ""
    return _render_template().replace(REPLAY_TAG, prefix + REPLAY_TAG + encoded, 1)


def write_bundle(output_directory: Path) -> None:
    """Write the hosted platform's static viewer. The platform adds a script and its own security policy."""
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / "index.html").write_text(_render_template(with_policy=False), encoding="utf-8")


def bundle_game(bundler: Bundler, name: str, directory: Path) -> str:
    """Return the script that registers the viewer module in `directory` as game `name`."""
    try:
        module = bundler.add_module(directory / "index.js")
    finally:
        statements = bundler.extract_statements(directory)
    return f'{statements}{bundler.add_module(APP / "games/index.js")}.GAMES.set("{name}", {module}.game);\n'


@cache
def _render_template(with_policy: bool = True) -> str:
    html = (APP / "index.html").read_text("utf-8")
    style = PALETTE_PATH.read_text("utf-8") + (APP / "style.css").read_text("utf-8")
    scripts = [PRELUDE + script for script in _bundle_scripts()]
    policy = _build_security_policy(scripts, style) if with_policy else ""
    html = html.replace('<link rel="stylesheet" href="style.css" />', f"{policy}<style>{style}</style>")
    elements = "".join(f'<script type="module">{script}</script>' for script in scripts)
    return MAIN_SCRIPT.sub(lambda _: elements, html)


def _bundle_scripts() -> list[str]:
    """Return the shared modules, each game, and `main.js`. An error in a game's script stops only that."""
    bundler, game_scripts = Bundler(APP), []
    for name in GAMES:
        if directory := load_plugin(name).viewer:
            try:
                game_scripts.append(bundle_game(bundler, name, Path(directory)))
            except (OSError, ValueError) as error:
                logger.warning("cannot load the viewer module of the game %r: %s", name, error)
    bundler.add_module(APP / "main.js")
    main_script = bundler.extract_statements(APP / "main.js")
    return ["".join(bundler.statements.values()), *game_scripts, main_script]


def _build_security_policy(scripts: list[str], style: str) -> str:
    """Allow only `scripts` and `style`. Any connection is allowed, because a link may name any server."""

    def hash_source(text: str) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

    return (
        '<meta http-equiv="Content-Security-Policy" content="'
        f"default-src 'none'; script-src {' '.join(map(hash_source, scripts))}; "
        f"style-src {hash_source(style)}; img-src data:; "
        "connect-src http: https: ws: wss:; base-uri 'none'; form-action 'none'\" />"
    )
