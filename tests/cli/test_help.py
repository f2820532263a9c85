"""The format of `--help` and of tables."""

import pytest
from typer.testing import CliRunner

from cogmatch.cli import COMMANDS, app
from cogmatch.cli.experiment import print_table
from cogmatch.server.evaluation.text import SUITE_COLUMNS


@pytest.mark.parametrize("command", ["", "keys", "keys list", "admin", "admin log", *COMMANDS])
def test_no_flag_is_listed_with_a_value(command):
    result = CliRunner().invoke(app, [*command.split(), "--help"])
    assert result.exit_code == 0 and "--help" in result.output
    assert "<bool>" not in result.output


def test_a_scenario_name_stays_on_one_line_at_80_columns(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    row = ["resident-homesteaders", "120", "120", "105.0 ± 163.5", "-0.97 ± 0.68", "-110.0 ± 13.7"]
    print_table(SUITE_COLUMNS, [row])
    assert {word for cell in row for word in cell.split()} <= set(capsys.readouterr().out.split())
