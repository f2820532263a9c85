import pytest

from cogmatch.clients.sdk.bot_spec import find_bot
from cogmatch.protocol.errors import InvalidInputError
from tests.support import require_program


@pytest.fixture(autouse=True)
def bot_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (
        "argy.py",
        "bot.js",
        "bot.rb",
        "data/x",
        "both/bot.py",
        "both/bot.js",
        "js/bot.mjs",
        "v 2/bot.py",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("bot.rb", "make it executable"),
        ("argy.py --job eat", "argy.py is a Python bot file, which takes no arguments"),
        ("bot.js --fast", 'as in "node bot.js --fast"'),
        ("bot.rb --fast", 'as in "./bot.rb --fast"'),
        ("./bot.rb --fast", "./bot.rb is not executable"),
        ("agry.py --job eat", "agry.py: no such file"),
        ("v 3/bot.py", "v 3/bot.py: no such file"),
        ("test 3/bot.py", "test 3/bot.py: no such file"),
        ("bob's/bot.py", "bob's/bot.py: no such file"),
        ("gone.mjs", "gone.mjs: no such file"),
        ("./gone --fast", "./gone: no such file"),
        ("data", "data is a directory that contains none of bot.py"),
        ("both", "both contains bot.py and bot.js"),
        ("x" * 5000, "is not a bot"),
    ],
    ids=lambda value: value[:20],
)
def test_an_argument_that_is_not_a_bot_is_rejected_with_the_cause(text, cause):
    with pytest.raises(InvalidInputError) as error:
        find_bot(text)
    assert cause in str(error.value)


def test_a_javascript_file_needs_node(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InvalidInputError, match=r"^bot\.js needs Node\.js"):
        find_bot("bot.js")


@require_program("node")
def test_a_directory_is_a_bot_with_the_directorys_name(tmp_path):
    python, node = find_bot("v 2/"), find_bot("js")
    assert (python.name, python.source) == ("v 2", str(tmp_path / "v 2/bot.py"))
    assert (node.name, node.argv) == ("js", ("node", str(tmp_path / "js/bot.mjs")))
