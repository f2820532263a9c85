"""COGMATCH_SEAT_HOSTS restricts each slot to one host."""

import asyncio
import sys

import pytest
from websockets.exceptions import InvalidStatus

from cogmatch.engine import GAMES
from tests.support import connect_seat, play_until_end, run_cogmatch, start_host

STEWARD = GAMES["factory-commons"].baselines["steward"]
UNRESOLVABLE_HOST = "a" * 64  # Longer than a DNS label, so no query is sent.


@pytest.mark.skipif(sys.platform != "linux", reason="needs several loopback addresses")
async def test_a_valid_token_from_another_seats_address_is_rejected(tmp_path):
    env = {"COGMATCH_SEAT_HOSTS": "localhost 127.0.0.2 127.0.0.3"}
    with start_host(tmp_path, "factory-commons", env=env, shifts=1) as host:
        sockets = [
            await connect_seat(url, local_addr=(f"127.0.0.{slot + 1}", 0))
            for slot, url in enumerate(host.urls)
        ]
        for url in host.urls[1], host.urls[1].replace("?", "?slot=2&"), host.urls[1].replace("?", "%0A?"):
            with pytest.raises(InvalidStatus, match="403") as error:
                await connect_seat(url, local_addr=("127.0.0.3", 0))
            assert error.value.response.body == b"slot 1 accepts connections only from the host 127.0.0.2\n"
        with pytest.raises(InvalidStatus, match="401"):
            await connect_seat(host.urls[1] + "-wrong", local_addr=("127.0.0.2", 0))
        end, *_ = await asyncio.gather(*[play_until_end(socket, STEWARD) for socket in sockets])
    assert end["results"]["fallbacks"] == [0, 0, 0]


async def test_a_slot_whose_host_does_not_resolve_accepts_nobody(tmp_path):
    env = {"COGMATCH_SEAT_HOSTS": UNRESOLVABLE_HOST}
    with start_host(tmp_path, "factory-commons", env=env, num_agents=1) as host:
        with pytest.raises(InvalidStatus, match="503") as error:
            await connect_seat(host.urls[0])
        assert b"does not resolve" in error.value.response.body


def test_too_few_hosts_are_rejected_at_startup(tmp_path):
    env = {"COGMATCH_SEAT_HOSTS": "bolt,cotter,ratchet"}
    stderr = run_cogmatch("host", "factory-commons", "--port", 0, cwd=tmp_path, env=env, status=1).stderr
    assert "each of the 3 seats, separated by spaces, but has 1" in stderr
