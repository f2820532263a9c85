"""Explains a seat's score to its owner, by re-simulating the finished match."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

from cogmatch.protocol.api.teams import Comparison, SeatReport, TurnReport
from cogmatch.protocol.api.uploads import SeatOutput
from cogmatch.protocol.match.config import Config
from cogmatch.protocol.match.records import PlayedOrder, extract_orders
from cogmatch.server.arena.models.lineup import get_sources
from cogmatch.server.arena.queries import outcomes, outputs
from cogmatch.server.arena.queries.matches import StoredMatch
from cogmatch.server.arena.queries.paging import MAX_PAGE_SIZE, PageRequest
from cogmatch.server.arena.store.store import Store


def list_owned_slots(match: StoredMatch, owner: str | None) -> list[int]:
    """Return the slots of the bots of `owner`, or of every owner if it is None."""
    return [
        slot
        for slot, participant in enumerate(match.lineup)
        if participant.owner and owner in (None, participant.owner)
    ]


def build_seat_report(store: Store, match: StoredMatch, slot: int) -> SeatReport:
    """Blocks. The report is private to the seat's owner: it has the bot's notes, output and fault causes."""
    config, turns, results = match.config, match.snapshot.turns, match.snapshot.results
    assert results is not None
    page = store.run_query_sync(
        outputs.list_outputs, outputs.OutputFilter(match=match.id), PageRequest(limit=MAX_PAGE_SIZE)
    )
    output = next((seat for seat in page.items if seat.slot == slot), None)
    faults = output.faults if output else []
    if match.entry and not output:
        faults = store.run_query_sync(
            outcomes.list_seat_faults, match.entry.pool, match.entry.names[slot], match.id, slot
        )
    *turn_outputs, final_output = _split_output(output, len(turns))
    score_changes = [
        [after - before for before, after in zip(*pair)]
        for pair in pairwise(_simulate_scores(config, turns, {}))
    ]
    co_players = get_sources(match.lineup, "baseline")
    return SeatReport(
        match=match.id,
        game=match.game,
        bot=match.lineup[slot].source,
        slot=slot,
        role=results["roles"][slot] if "roles" in results else None,
        ending=results["ending"],
        score=_compare_seat(results["scores"], slot),
        counts={
            name: _compare_seat(values, slot)
            for name, values in results.items()
            if name != "scores" and _is_count_by_slot(values, len(match.lineup))
        },
        baseline_scores={
            name: _simulate_scores(config, turns, co_players | {slot: name})[-1][slot]
            for name in config.game.baselines
        },
        faults=faults,
        turns=[
            TurnReport(
                turn=index + 1,
                order=orders[slot]["order"],
                source=orders[slot]["source"],
                cause=orders[slot].get("cause"),
                score_change=_compare_seat(score_changes[index], slot),
                output=turn_outputs[index],
            )
            for index, orders in enumerate(turns)
        ],
        final_output=final_output,
    )


def _simulate_scores(
    config: Config, turns: Sequence[list[PlayedOrder]], baselines: Mapping[int, str]
) -> list[list[int]]:
    """Return the scores at the start and after each turn. `baselines` replace the orders of their slots."""
    state = config.create_state()
    scores = [list(state.scores())]
    for played_orders in turns:
        if state.ending():
            break
        orders = extract_orders(played_orders)
        for slot, name in baselines.items():
            orders[slot] = config.game.policies[name](state.view(slot))
        state.play_turn(orders)
        scores.append(list(state.scores()))
    return scores


def _split_output(output: SeatOutput | None, turn_count: int) -> list[str]:
    """Return the text of each turn, and then the text after the last turn."""
    text, ends = (output.output, output.turn_offsets[:turn_count]) if output else ("", [])
    ends += [len(text)] * (turn_count + 1 - len(ends))
    return [text[start:end] for start, end in pairwise([0, *ends])]


def _is_count_by_slot(values: Any, seat_count: int) -> bool:
    return (
        isinstance(values, list) and len(values) == seat_count and all(type(each) is int for each in values)
    )


def _compare_seat(values: Sequence[int], slot: int) -> Comparison:
    others = [*values[:slot], *values[slot + 1 :]]
    return Comparison(own=values[slot], others=fmean(others) if others else None)
