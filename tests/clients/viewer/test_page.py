"""The bundled page that the server and the hosted platform serve."""

import re

import pytest

from cogmatch.clients import viewer
from cogmatch.clients.viewer.bundler import Bundler


def test_the_page_refers_to_no_other_file():
    assert [
        url for url in re.findall(r'(?:src|href)="([^"]*)"', viewer.render_page()) if url[:5] != "data:"
    ] == []


def test_every_module_is_in_the_page_once():
    module_ids = re.findall(r"^modules\[(\d+)\] =", viewer.render_page(), re.MULTILINE)
    assert sorted(map(int, module_ids)) == list(range(len(list(viewer.APP.rglob("*.js")))))


def test_the_bundle_is_the_page_without_a_policy_that_would_block_the_platforms_script(tmp_path):
    viewer.write_bundle(tmp_path / "new" / "bundle")
    assert (tmp_path / "new/bundle/index.html").read_text("utf-8") == re.sub(
        '<meta http-equiv="Content-Security-Policy".*?/>', "", viewer.render_page()
    )


@pytest.mark.parametrize(
    "line",
    [
        "export default 1;",
        'import * as all from "./a.js";',
        "export let n = 1;",
        'const s = "</script>";',
        'import { a } from "./main.js";',
    ],
)
def test_the_bundler_rejects_what_it_cannot_inline(line, tmp_path):
    (tmp_path / "main.js").write_text(line)
    with pytest.raises(ValueError, match=r"main\.js: cannot inline"):
        Bundler(tmp_path).add_module(tmp_path / "main.js")
