import asyncio
import json
import math

import pytest

from cogmatch.clients import Pass
from cogmatch.clients.bots.llm.errors import ModelCallError
from cogmatch.clients.bots.llm.ledger import Ledger
from cogmatch.clients.bots.llm.settings import Budget
from cogmatch.protocol.match.transcript import Usage
from tests.clients.bots.llm.support import EAT
from tests.model_server import ErrorReply, TextReply

pytestmark = pytest.mark.parametrize("provider", ["openai"])


@pytest.fixture
def path(tmp_path, provider):
    return tmp_path / "ledger.db"


async def play_until_stopped(seat):
    for _ in range(100):
        try:
            await seat.choose_order()
        except Pass as reason:
            return str(reason)
    raise AssertionError("the budget was never reached")


async def test_concurrent_seats_share_a_reported_cost_budget(create_seat, path):
    seats = [
        create_seat(TextReply(json.dumps(EAT), cost=0.25), LEDGER=path, BUDGET_USD=1.6) for _ in range(4)
    ]
    reasons = await asyncio.gather(*map(play_until_stopped, seats))
    assert sum(len(seat.calls) for seat in seats) == 6
    assert all("COGMATCH_LLM_BUDGET_USD is reached: $0.1000 of $1.6 is left" in reason for reason in reasons)


async def test_prices_bound_the_cost_of_a_call_before_it_is_sent(create_seat, path):
    seat = create_seat(EAT, LEDGER=path, BUDGET_USD=1.2, PRICES="0/10000", MAX_OUTPUT_TOKENS=100)
    assert "the next call can cost $1.0000" in await play_until_stopped(seat)
    assert Ledger(path).read_state().accounts[""].cost_usd == pytest.approx(3 * 0.07)


async def test_a_cost_budget_stops_calls_whose_cost_is_unknown(create_seat, path):
    seat = create_seat(ErrorReply(529), EAT, LEDGER=path, BUDGET_USD=100)
    assert "set COGMATCH_LLM_PRICES" in await play_until_stopped(seat)
    assert len(seat.calls) == 2


@pytest.mark.parametrize("variable", ["BUDGET_USD", "BUDGET_TOKENS"])
async def test_a_budget_of_zero_allows_no_call(create_seat, variable):
    seat = create_seat(EAT, **{variable: 0})
    assert f"{variable} is reached" in await seat.get_pass_reason()
    assert not seat.calls


async def test_abandoned_requests_and_replies_without_usage_are_charged_in_full(path):
    ledger = Ledger(path, Budget(250, math.inf))
    await ledger.reserve_usage(100, None, timeout=0)
    ledger.settle_reservation(await ledger.reserve_usage(100, None, timeout=60), Usage(replies=1))
    with pytest.raises(ModelCallError, match="50 of 250 tokens are left"):
        await ledger.reserve_usage(100, None, timeout=60)
