"""Drives a stock Firefox over WebDriver BiDi. Playwright needs its own patched build."""

import contextlib
import itertools
import json
import shutil

import pytest
from websockets.sync.client import connect

from tests.support import TIMEOUT_SECONDS, BackgroundCommand, wait_until


@contextlib.contextmanager
def launch_firefox(profile_directory):
    """Yield a `FirefoxPage`. An uncaught error in it fails the test."""
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox")
    options = "--headless", "--no-remote", "--profile", profile_directory, "--remote-debugging-port", 0
    environment = {"HOME": str(profile_directory)}
    with BackgroundCommand(*options, program=[program], cwd=profile_directory, env=environment) as firefox:
        url = firefox.wait_for(r"listening on (ws://\S+)\s")[1]
        with connect(f"{url}/session", proxy=None, max_size=None, open_timeout=TIMEOUT_SECONDS) as socket:
            page = FirefoxPage(socket)
            yield page
            assert page.errors == []


class FirefoxPage:
    def __init__(self, socket):
        self.errors = []
        self._socket, self._ids = socket, itertools.count()
        self._send_command("session.new", capabilities={})
        self._send_command("session.subscribe", events=["log.entryAdded"])
        self._context = self._send_command("browsingContext.create", type="tab")["context"]

    def open_url(self, url):
        self._send_command("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def reload_page(self):
        self._send_command("browsingContext.reload", context=self._context, wait="complete")

    def evaluate_script(self, expression):
        """Return the value of a JavaScript expression, as BiDi serializes it."""
        target = {"context": self._context}
        reply = self._send_command("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert reply["type"] == "success", reply
        return reply["result"]

    def get_text(self, selector):
        """Return the text of the first match, or "" if none is visible."""
        element = f"document.querySelector({json.dumps(selector)})"
        return self.evaluate_script(f"{element}?.checkVisibility() ? {element}.innerText : ''")["value"]

    def wait_for_text(self, selector, expected):
        wait_until(lambda: expected in self.get_text(selector), lambda: self.get_text("body"))

    def click_element(self, selector):
        element = f"document.querySelector({json.dumps(selector)})"
        node = self.evaluate_script(f"{element}.scrollIntoView({{ block: 'center' }}), {element}")
        origin = {"type": "element", "element": {"sharedId": node["sharedId"]}}
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        self._perform_actions(
            "pointer", [move, *({"type": f"pointer{way}", "button": 0} for way in ("Down", "Up"))]
        )

    def type_keys(self, keys):
        self._perform_actions(
            "key", [{"type": f"key{way}", "value": key} for key in keys for way in ("Down", "Up")]
        )

    def _perform_actions(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._send_command("input.performActions", context=self._context, actions=[source])

    def _send_command(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(TIMEOUT_SECONDS)))["type"] == "event":
            entry = message["params"]
            if (entry["type"], entry["level"]) == ("javascript", "error"):
                self.errors.append(entry["text"])
        assert message["type"] == "success", message
        return message["result"]
