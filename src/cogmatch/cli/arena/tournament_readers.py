"""Read access to one tournament: through an arena's API, or directly on this process's node."""

from typing import TYPE_CHECKING, Protocol
from urllib.parse import quote

from cogmatch.cli.arena.client import ArenaClient, ArenaUnavailableError
from cogmatch.protocol.api.arena import BotFault, BotReport, Standing, TournamentInfo

if TYPE_CHECKING:
    from cogmatch.server.arena.node import Node


class TournamentReader(Protocol):
    """Every method blocks."""

    page_url: str
    transient_error: type[Exception]
    """Raised by a call that is worth retrying."""

    def get_info(self) -> TournamentInfo: ...

    def get_standings(self) -> list[Standing]: ...

    def list_faults(self, bot: str) -> list[BotFault]:
        """Return the latest faults of `bot` with their causes, newest first."""

    def export_standings(self) -> bytes: ...

    def export_results(self) -> bytes: ...


class RemoteTournamentReader:
    transient_error: type[Exception] = ArenaUnavailableError

    def __init__(self, client: ArenaClient, tournament_id: str) -> None:
        self._client, self._path = client, f"/tournaments/{tournament_id}"
        self.page_url = client.url + self._path

    def get_info(self) -> TournamentInfo:
        return TournamentInfo.model_validate_json(self._fetch_body(""), extra="ignore")

    def get_standings(self) -> list[Standing]:
        rows = self._client.get_all_pages(f"{self._path}/standings")
        return [Standing.model_validate(row, extra="ignore") for row in rows]

    def list_faults(self, bot: str) -> list[BotFault]:
        segment = quote(bot, safe="").replace(".", "%2E")  # httpx would resolve the name `..`.
        return BotReport.model_validate_json(self._fetch_body(f"/bots/{segment}"), extra="ignore").faults

    def export_standings(self) -> bytes:
        return self._fetch_body("/standings.csv")

    def export_results(self) -> bytes:
        return self._fetch_body("/results.csv")

    def _fetch_body(self, suffix: str) -> bytes:
        return self._client.send_request("GET", self._path + suffix).content


class LocalTournamentReader:
    """Imports the arena late, because `RemoteTournamentReader` must work without the `arena` extra."""

    def __init__(self, node: Node, tournament_id: str) -> None:
        from cogmatch.server.arena.store.store import DatabaseUnavailableError

        self._node, self._id = node, tournament_id
        self.page_url = f"{node.url}/tournaments/{tournament_id}"
        self.transient_error: type[Exception] = DatabaseUnavailableError

    def get_info(self) -> TournamentInfo:
        from cogmatch.server.arena.queries.tournaments import get_tournament

        info = self._node.store.run_query_sync(get_tournament, self._id)
        assert info is not None
        return info

    def get_standings(self) -> list[Standing]:
        return self._node.standings_cache.get_standings(self._id)

    def list_faults(self, bot: str) -> list[BotFault]:
        report = self._node.standings_cache.get_bot_report(self._id, bot, with_causes=True)
        return report.faults if report else []

    def export_standings(self) -> bytes:
        from cogmatch.server.arena.tournaments.export import format_standings_csv

        return format_standings_csv(self.get_standings()).encode()

    def export_results(self) -> bytes:
        from cogmatch.server.arena.tournaments.export import stream_results_csv

        return "".join(stream_results_csv(self._node.store, self._id)).encode()
