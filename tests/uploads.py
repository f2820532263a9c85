"""Uploads to a test arena."""

from tests.support import run_cogmatch, wait_until

GAME = "factory-commons"
OPERATOR = 'def bot(view):\n    return {"job": "operate", "cube": "pink"}\n'
FAILING_BOT = """print("loading é")
def bot(view):
    print(f"<b>private-output</b> {view['turn']}")
    assert view["turn"] != 17, "private-cause"
    return {"job": "idle", "notes": "private-note"}
"""
"""Passes validation, which has 15 turns."""


class Owner:
    def __init__(self, arena, name):
        self.arena, self.name = arena, name
        self.key = arena.issue_key(name)

    def request(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.key}"}
        return self.arena.api.request(method, f"/api{path}", headers=headers, **options)

    def get(self, path, **params):
        return self.request("GET", path, params=params).raise_for_status().json()

    def upload(self, content, filename="bot.py", **params):
        params = {"game": GAME, "filename": filename} | params
        return self.request("POST", "/submissions", params=params, content=content)

    def submit(self, content, **params):
        """Return the submission once it is validated."""
        return self.wait_for_validation(self.upload(content, **params).raise_for_status().json()["id"])

    def wait_for_validation(self, submission_id):
        path = f"/submissions/{submission_id}"
        wait_until(lambda: self.get(path)["status"] != "pending", lambda: self.arena.process.output)
        return self.get(path)

    def start_challenge(self, *opponents, **fields):
        return self.request("POST", "/challenges", json={"game": GAME, "opponents": opponents} | fields)

    def play_challenge(self, *opponents, **fields):
        """Return the finished match, and its bots by slot."""
        challenge = self.start_challenge(*opponents, **fields).raise_for_status().json()
        return self.wait_for_match(challenge["match"]["id"]), challenge["bots"]

    def wait_for_match(self, match_id):
        path = f"/matches/{match_id}"
        wait_until(lambda: self.get(path)["finished_at"], lambda: self.arena.process.output)
        return self.get(path)

    def list_active(self):
        return [version["bot"] for version in self.get("/versions", game=GAME)["items"] if version["active"]]

    def run(self, *args, cwd, status=0):
        return run_cogmatch(
            *args, "--arena", self.arena.url, cwd=cwd, env={"COGMATCH_KEY": self.key}, status=status
        )


def start_tournament(arena, *entrants, matches=2, **values):
    entrants = [{"remote": entrant} if "/" in entrant else entrant for entrant in entrants]
    return arena.post("/tournaments", game=GAME, entrants=entrants, matches=matches, seed=1, **values)["id"]


def play_long_match(arena, *entrants):
    """Play a tournament match in which `FAILING_BOT` fails, and return its id."""
    tournament = start_tournament(arena, *entrants, matches=1, config={"shifts": 18})
    arena.wait_for_standings(tournament)
    return arena.get("/matches", tournament=tournament, status="finished")["items"][0]["id"]
