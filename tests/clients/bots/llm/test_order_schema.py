import copy
import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogmatch.clients.bots.llm.order_schema import get_order_schema
from cogmatch.engine import GAMES
from cogmatch.protocol.errors import InvalidInputError

OFFER = {"give": {"fruit": "apple", "n": 1}, "want": {"fruit": "banana", "n": 2}}


@pytest.mark.parametrize("game", GAMES)
def test_the_schema_is_in_openais_strict_subset(game):
    from openai.lib._pydantic import _ensure_strict_json_schema

    schema = get_order_schema(game).json_schema
    strict = copy.deepcopy(schema)
    assert _ensure_strict_json_schema(strict, path=(), root=strict) == schema


@pytest.mark.parametrize("game", GAMES)
def test_the_schema_has_nothing_that_anthropic_would_move_into_a_description(game):
    from anthropic import transform_schema

    assert "description" not in json.dumps(transform_schema(get_order_schema(game).json_schema))


@pytest.mark.parametrize(
    ("offer", "expected"), [("keep", {}), (None, {"offer": None}), (OFFER, {"offer": OFFER})]
)
def test_an_offer_can_be_kept_withdrawn_or_replaced(offer, expected):
    order_schema = get_order_schema("fruit-market")
    reply = dict.fromkeys(order_schema.json_schema["required"]) | {
        "job": "rest",
        "say": "keep",
        "offer": offer,
    }
    jsonschema.validate(reply, order_schema.json_schema)
    assert order_schema.parse_order(json.dumps(reply)) == {"job": "rest", "say": "keep"} | expected


def test_constraints_outside_the_schema_are_still_validated():
    with pytest.raises(InvalidInputError, match="different fruits"):
        get_order_schema("fruit-market").parse_order(
            json.dumps({"job": "rest", "offer": OFFER | {"want": OFFER["give"]}})
        )


@given(
    st.text(min_size=1).filter(str.strip),
    st.sampled_from(
        ["{0}{1}", "{1}{0}", "{0}\n```json\n{1}\n```", "```\n{1}\n```{0}```\n{1}\n```", "{1}{1}"]
    ),
)
def test_an_order_inside_other_text_is_never_played(prose, template):
    with pytest.raises(InvalidInputError):
        get_order_schema("factory-commons").parse_order(template.format(prose, '{"job": "strip"}'))
