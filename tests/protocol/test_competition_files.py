"""Competition files, rosters and times, as people save and type them."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogmatch.protocol.api.competition import read_competition_file
from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.text.times import format_duration, format_time

TEAMS = {"otters": "Otters", "r-d": "R&D", "köln-2": "Köln, 2"}
ROSTER = 'Name,Team\nA,Otters\nB,R&D\nC,otters\nD,"Köln, 2"\n'


def read_file(directory, roster=ROSTER.encode(), closes_at="2040-06-01T15:00:00Z", extra=""):  # noqa: B008
    (directory / "teams.csv").write_bytes(roster)
    text = f'game = "fruit-market"\nroster = "teams.csv"\nfinal_matches = 9\ncloses_at = {closes_at}\n{extra}'
    (directory / "cup.toml").write_text(text)
    return read_competition_file(directory / "cup.toml")[0]


@pytest.mark.parametrize(
    "roster",
    [
        ROSTER.encode(),
        ROSTER.replace("\n", "\r\n").encode("utf-8-sig"),
        ROSTER.replace("\n", "\r").encode(),
        ROSTER.replace("otters", "\uff2ftters").encode(),
        "NAME\tTEAM_NAME\nA\tOtters\nB\tR&D\nD\tKöln, 2\n".encode("utf-16"),
        "sep=;\nTeams;\n;\nName;Team;\nA; Otters ;\n;;\nName;Team;\nB;R&D;\nD;Köln, 2;".encode(),
        'Spring Cup\n\nteam\nOtters\nR&D\n"Köln, 2"\n'.encode(),
    ],
)
def test_a_roster_reads_alike_however_it_is_saved(tmp_path, roster):
    assert read_file(tmp_path, roster).get_teams() == TEAMS


def test_roster_column_names_another_header(tmp_path):
    competition = read_file(tmp_path, b"Name,Gruppe\nA,Otters\n", extra='roster_column = "gruppe"')
    assert competition.roster == ["Otters"]


@pytest.mark.parametrize(
    ("roster", "cause"),
    [
        (b"Otters\nMoles\n", "has no column headed 'team'"),
        (b"Team,Size\nOtters,3\nTotal,3\n", "may be a total"),
        (b"Team\n", "has no team below the header"),
        (b"Name,Team\nA,Otters\nB,\n", "line 3: the column 'Team' is empty"),
        (b"Team,Email\nOtters, Inc,a@example.org\n", "line 2: has more cells than the header"),
        (b'Team\n"Otters\nMoles\n', "not valid CSV"),
        (b"Team\n???\n", "line 2: '\\?\\?\\?' should have 1 to 40 printable"),
        (b"Team\nK\xf6ln\n", "save it as UTF-8"),
        (b"Team\nR&D\nR/D\n", "would both be the owner r-d"),
        (b"Team\nOtters\nOtters.\n", "look like one team"),
    ],
)
def test_an_ambiguous_roster_is_rejected_with_its_cause(tmp_path, roster, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read_file(tmp_path, roster).get_teams()


@given(st.text('Team,;\t"\n\r \0é-', max_size=40))
def test_any_roster_is_read_or_rejected(tmp_path_factory, text):
    try:
        teams = read_file(tmp_path_factory.mktemp("roster"), f"Team\n{text}".encode()).get_teams()
    except InvalidInputError:
        return
    assert teams


@pytest.mark.parametrize(
    "closes_at",
    [
        "2040-06-01T17:00:00+02:00",
        '"2040-06-01 17:00 Europe/Berlin"',
        '"2040-06-01 15:00 utc"',
        '"2040-06-01T15:00z"',
        '"2040-06-01 11:00 -0400"',
        '"2040-06-01 17:00 UTC+02:00"',
    ],
)
def test_a_time_with_a_zone_is_read_and_its_formatted_text_reads_back(tmp_path, closes_at):
    moment = read_file(tmp_path, closes_at=closes_at).closes_at
    assert moment == datetime(2040, 6, 1, 15, tzinfo=UTC)
    assert read_file(tmp_path, closes_at=f'"{format_time(moment)}"').closes_at == moment


@pytest.mark.parametrize(
    ("closes_at", "cause"),
    [
        ("2040-06-01T17:00:00", "needs a time zone"),
        ("2040-06-01", "needs a time zone"),
        ('"2040-06-01 17:00"', "needs a time zone"),
        ('"2040-06-01 17:00 EST"', "a date, a time and a zone"),
        ('"2040-06-01 UTC"', "a date, a time and a zone"),
        ('"01/06/2040 17:00 UTC"', "a date, a time and a zone"),
        ("2222222222", "a date, a time and a zone"),
        ('"2040-06-01 17:00 Europe/Atlantis"', "a known time zone"),
        ('"2040-10-28 02:30 Europe/Berlin"', "daylight saving"),
        ('"2040-03-25 02:30 Europe/Berlin"', "daylight saving"),
        ("2040-06-01T17:00:00Z\nopens_at = 2040-06-02T17:00:00Z", "should be after opens_at"),
    ],
)
def test_a_time_that_names_no_single_instant_is_rejected(tmp_path, closes_at, cause):
    with pytest.raises(InvalidInputError, match=f"closes_at: .*{cause}"):
        read_file(tmp_path, closes_at=closes_at)


def test_a_duration_is_rounded_down():
    formatted = list(map(format_duration, [-1, 59.9, 600, 3659, 10 * 86400]))
    assert formatted == ["0 s", "59 s", "10 min 0 s", "1 h 0 min", "10 d 0 h 0 min"]
