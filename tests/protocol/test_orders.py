import re

import pytest

from cogmatch.protocol.errors import InvalidInputError
from cogmatch.protocol.games import MODELS

FACTORY, MARKET = MODELS["factory-commons"], MODELS["fruit-market"]


def build_offer_order(give_n, want_n=2, want="banana"):
    return {
        "job": "rest",
        "offer": {"give": {"fruit": "apple", "n": give_n}, "want": {"fruit": want, "n": want_n}},
    }


@pytest.mark.parametrize(
    ("models", "raw", "expected"),
    [
        (FACTORY, {"job": " Operate ", "cube": "PINK", "extra": 1}, {"job": "operate", "cube": "pink"}),
        (FACTORY, {"job": "eat", "cube": None, "say": 5, "notes": None}, {"job": "eat"}),
        (
            FACTORY,
            {"job": "eat", "say": " a\r\nb ", "notes": " a\nb "},
            {"job": "eat", "say": "a  b", "notes": "a\nb"},
        ),
        (FACTORY, {"job": "eat", "say": "x" * 91}, {"job": "eat", "say": "x" * 89 + "…"}),
        (MARKET, {"job": "REST", "fruit": " ", "stall": 3, "eat": ""}, {"job": "rest"}),
        (MARKET, {"job": "rest", "offer": None}, {"job": "rest", "offer": None}),
        (MARKET, build_offer_order(" 3 ", "-1", "Banana"), build_offer_order(3, -1)),
        (MARKET, build_offer_order(10**40, -(10**40)), build_offer_order(2**31 - 1, 1 - 2**31)),
    ],
)
def test_an_order_is_normalized(models, raw, expected):
    assert models.read_order(raw) == expected


@pytest.mark.parametrize(
    ("models", "raw", "cause"),
    [
        (FACTORY, {}, "job: should be 'operate', 'strip', 'maintain', 'eat' or 'idle'"),
        (FACTORY, {"job": "eat", "cube": ""}, "cube: should be 'pink', 'blue' or 'any'"),
        (FACTORY, "eat", "an order is an object"),
        (
            MARKET,
            {"job": "rest", "stall": "up"},
            "stall: should be 'north', 'east', 'south' or 'west', not 'up'",
        ),
        (MARKET, {"job": "rest", "eat": " "}, "eat: should be 'crave', 'any' or 'none'"),
        (MARKET, {"job": "rest", "offer": {"give": {"fruit": "apple"}}}, "offer.give.n is missing"),
        (MARKET, {"job": "rest", "offer": []}, "offer: should be an object"),
        (MARKET, build_offer_order(2.0), "offer.give.n: should be a valid integer, not 2.0"),
        (MARKET, build_offer_order(True), "offer.give.n: should be a valid integer, not True"),
        (MARKET, build_offer_order(1, want="apple"), "different fruits"),
    ],
)
def test_an_invalid_order_names_the_field_and_what_it_allows(models, raw, cause):
    with pytest.raises(InvalidInputError, match=re.escape(cause)):
        models.read_order(raw)


def test_reading_an_order_does_not_mutate_its_input():
    raw = build_offer_order(10**40)
    MARKET.read_order(raw)
    assert raw == build_offer_order(10**40)


def test_in_a_file_a_whole_float_is_an_integer_and_an_error_names_the_slot():
    assert MARKET.read_turn([build_offer_order(3.0)], 1) == [build_offer_order(3)]
    with pytest.raises(InvalidInputError, match=r"slot 1: offer\.give\.n"):
        MARKET.read_turn([build_offer_order(3.0), build_offer_order(2.5)], 2)
