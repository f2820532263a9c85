"""The directory in which `tournament --sandbox` keeps its entrants' copies."""

from cogmatch.server.arena.tournaments.sandboxing import DIRECTORY_PREFIX, create_copy_directory


def test_only_the_copies_of_a_killed_command_are_deleted(tmp_path):
    (tmp_path / f"{DIRECTORY_PREFIX}killed" / "0").mkdir(parents=True)
    (user_directory := tmp_path / "entrants-2030").mkdir()
    with create_copy_directory(tmp_path) as first, create_copy_directory(tmp_path) as second:
        assert set(tmp_path.iterdir()) == {user_directory, first, second}
    assert list(tmp_path.iterdir()) == [user_directory]
