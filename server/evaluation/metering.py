"""Attributes an evaluation's language-model usage to its bots."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import override

from cogmatch.clients.bots.llm.ledger import ACCOUNT_VARIABLE
from cogmatch.clients.sdk.bot_spec import BotSpec
from cogmatch.server.runner.launcher import Launcher
from cogmatch.server.runner.process import BotProcess


class MeteringLauncher(Launcher):
    @override
    async def start_process(
        self,
        bot: BotSpec,
        argv: Sequence[str],
        variables: Mapping[str, str],
        pass_fds: Sequence[int],
        output: int,
    ) -> BotProcess:
        variables = {**variables, ACCOUNT_VARIABLE: get_account(bot)}
        return await super().start_process(bot, argv, variables, pass_fds, output)


def get_account(bot: BotSpec) -> str:
    return hashlib.sha256(repr(bot).encode()).hexdigest()[:16]
