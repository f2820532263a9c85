import contextlib

import pytest

from cogmatch.clients.sdk.bot_spec import find_bot
from cogmatch.clients.sdk.content import BotChangedError, has_changed, restore_digests, track_content
from cogmatch.clients.sdk.file_audit import append_entry
from cogmatch.protocol.api.tournament import NewTournament
from cogmatch.server.arena.models.plan import make_plan
from cogmatch.server.arena.queries.entrant_files import load_digests
from cogmatch.server.arena.store.database import open_database
from cogmatch.server.arena.store.store import Store
from cogmatch.server.arena.tournaments.fingerprint import identify_tournament
from cogmatch.server.arena.tournaments.journal_replicator import JournalReplicator

FILES = {
    "mender.py": "import hélper\nopen('log.txt', 'a')\n",
    "hélper.py": "import mender\nfrom tactics.deep import plan\n",
    "tactics/deep/plan.py": "",
    "runner.mjs": 'import {\n  plan,\n} from "./my-lib/plan.mjs";\n',
    "my-lib/plan.mjs": "",
    "log.txt": "",
    "unused.py": "",
    "team/bot.py": "",
    "team/models/weights.bin": "",
    "team/.git/index": "",
    "team/__pycache__/bot.pyc": "",
    "team/standings.csv": "",
}
PYTHON_FILES = {"mender.py", "hélper.py", "tactics/deep/plan.py"}


@pytest.fixture
def compute_id(tmp_path, monkeypatch):
    def identify_entrant(entrant):
        request = NewTournament(game="factory-commons", matches=3, entrants=[{"bot": entrant, "name": "it"}])
        plan, sources = make_plan(request, find_bot)
        data_directory, outputs = tmp_path / "team/data", [tmp_path / "team/standings.csv"]
        with open_database(data_directory, None) as engine, engine.connect() as connection:
            return identify_tournament(connection, request, plan, sources, data_directory, outputs)[0]

    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return identify_entrant


@pytest.mark.parametrize(
    ("entrant", "content_files"),
    [
        ("mender.py", PYTHON_FILES),
        ("mender:bot", PYTHON_FILES),
        ("env python3 -m mender", PYTHON_FILES),
        ("env node runner.mjs", {"runner.mjs", "my-lib/plan.mjs"}),
        ("team", {"team/bot.py", "team/models/weights.bin"}),
    ],
)
def test_the_id_changes_with_an_entrants_content_and_with_no_other_file(
    tmp_path, compute_id, entrant, content_files
):
    detected_files = set()
    for name, text in FILES.items():
        previous_id = compute_id(entrant)
        (tmp_path / name).write_text(text + "\n")
        if compute_id(entrant) != previous_id:
            detected_files.add(name)
    assert detected_files == content_files


def test_a_file_added_to_a_directory_changes_the_id_until_it_is_removed(tmp_path, compute_id):
    original_id = compute_id("team")
    (tmp_path / "team/book.txt").touch()
    assert compute_id("team") != original_id
    (tmp_path / "team/book.txt").unlink()
    assert compute_id("team") == original_id


def test_nodes_that_start_together_cannot_store_results_for_different_files(tmp_path):
    def start_node(name):
        bot = track_content(find_bot(name, directory=tmp_path), tmp_path / f"{name}.jsonl")
        return bot, JournalReplicator("cup", {"team": bot})

    for name in "first", "second":
        (tmp_path / name).mkdir()
        (tmp_path / name / "bot.py").touch()
        for file_name in "weights.bin", "log-\udcff.txt":
            (tmp_path / name / file_name).write_text(name)
    (first_bot, first), (second_bot, second) = start_node("first"), start_node("second")
    with open_database(tmp_path / "data", None) as engine, contextlib.closing(Store(engine)) as store:
        first.store_digests(store, ["team"])
        append_entry(first_bot.journal_path, "write", "log-\udcff.txt", "")
        first.store_digests(store, ["team"])
        with pytest.raises(BotChangedError, match=r"^weights\.bin of team differs"):
            second.store_digests(store, ["team"])
        restore_digests(tmp_path / "second.jsonl", store.run_query_sync(load_digests, "cup")["team"])
    assert has_changed(second_bot)
    (tmp_path / "second/weights.bin").write_text("first")
    assert not has_changed(second_bot)
