"""`host` and the arena's API reject duplicates in a config alike."""

import pytest

from tests.support import run_cogmatch


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('{"shifts": 5, "shifts": 1}', 'duplicate key "shifts"'),
        ('{"tokens": ["x", "x", "y"]}', "slots 0 and 1 have the same token"),
    ],
)
def test_a_duplicate_is_rejected_by_name(arena, tmp_path, config, cause):
    (tmp_path / "config.json").write_text(config)
    arguments = "host", "factory-commons", "--config", "config.json", "--port", 0
    assert cause in run_cogmatch(*arguments, cwd=tmp_path, status=1).stderr
    response = arena.api.post("/api/matches", content=f'{{"game": "factory-commons", "config": {config}}}')
    assert response.status_code == 422
    assert cause in response.json()["detail"]
