"""Resolves the names of the bots that an unrated match asks for."""

from sqlalchemy import Connection

from cogmatch.engine.game import Game
from cogmatch.protocol.api.arena import fold_name
from cogmatch.protocol.errors import InvalidInputError, quote_value
from cogmatch.protocol.text.names import normalize_name
from cogmatch.server.arena.models.bot_ids import matches_bot_id
from cogmatch.server.arena.models.lineup import Participant
from cogmatch.server.arena.queries import bots, competition_reads, keys, versions


class Opponents:
    """The bots that `owner` may seat: baselines, its own versions, and the other owners' active bots."""

    def __init__(self, connection: Connection, game: Game, owner: str | None, runs_uploads: bool) -> None:
        """`owner` is None for a visitor."""
        self._game, self._owner, self._runs_uploads = game, owner, runs_uploads
        self._online = bots.list_available(connection)
        competition = competition_reads.find_latest(connection, game.name)
        teams = competition_reads.list_teams(connection, competition.id) if competition else {}
        self.competition = competition if owner in teams else None
        """The game's latest competition, if `owner` is one of its teams."""
        is_current = bool(competition and not competition.is_over)
        self._disqualified = {team.owner for team in teams.values() if team.disqualified and is_current}
        valid_owners = keys.list_valid_owners(connection) - self._disqualified
        self._versions = [
            version
            for version in versions.list_versions(connection, game.name)
            if version.owner == owner or (version.active and version.owner in valid_owners)
        ]
        self._versions.sort(key=lambda version: not version.active)

    def list_names(self) -> list[str]:
        """Return the baselines, and the bots that are online or uploaded."""
        bot_ids = [
            version.bot
            for version in self._versions
            if (version.bot in self._online if version.submission is None else self._runs_uploads)
        ]
        return [*self._game.baselines, *sorted(bot_ids)]

    def find_opponent(self, name: str) -> Participant:
        if (baseline := normalize_name(name)) in self._game.baselines:
            return Participant(baseline, "baseline", baseline)
        if participant := self._find_bot(name):
            return participant
        raise InvalidInputError(
            f"opponents: {quote_value(name)} is neither a baseline ({', '.join(self._game.baselines)}), "
            f"{'one of your versions, ' if self._owner else ''}nor an owner's active bot in {self._game.name}"
        )

    def find_own_bot(self, name: str | None) -> Participant:
        """If `name` is None, return the active bot. The `owner/` prefix of `name` is optional."""
        assert self._owner is not None
        if self._owner in self._disqualified:
            raise InvalidInputError(f"bot: {self._owner} is disqualified")
        short_name = fold_name(name or "").removeprefix(f"{self._owner}/")
        if participant := self._find_bot(f"{self._owner}/{short_name}" if name else self._owner):
            return participant
        description = f"version {quote_value(name)}" if name else "bot"
        raise InvalidInputError(f"bot: you have no {description} in {self._game.name}")

    def _find_bot(self, name: str) -> Participant | None:
        """Raise InvalidInputError if `name` is a bot that cannot play now."""
        folded_name = fold_name(name)
        for version in self._versions:
            if folded_name != version.owner and not matches_bot_id(folded_name, version.bot):
                continue
            if version.submission is None and version.bot not in self._online:
                raise InvalidInputError(f"{version.bot} is a remote bot that is offline or suspended")
            if version.submission is not None and not self._runs_uploads:
                raise InvalidInputError(f"{version.bot} is uploaded, and this node runs no uploads")
            return Participant(
                version.bot, "remote" if version.submission is None else "uploaded", version.bot
            )
        return None
