import dataclasses
import enum
import json
from collections import OrderedDict

import numpy
from hypothesis import example, given
from hypothesis import strategies as st

from cogmatch.clients.sdk.replies import create_fast_encoder, encode_message

Job = enum.Enum("Job", {"EAT": "eat"})
Offer = dataclasses.make_dataclass("Offer", ["count"])
SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(st.characters(exclude_categories=())),
    st.sampled_from([Job.EAT, Offer(1), numpy.float64(0.5), numpy.arange(2), b"", OrderedDict(job=None)]),
)
KEYS = st.sampled_from(["job", "null", 1, None])
VALUES = st.recursive(
    SCALARS, lambda items: st.lists(items) | st.tuples(items) | st.dictionaries(KEYS, items)
)


def get_outcome(encode, order):
    try:
        return json.loads(encode({"order": order}))
    except (TypeError, ValueError) as error:
        return repr(error)


@given(VALUES)
@example({"offer": None, "count": float("nan")})
@example([float("inf")])
@example(2**70)
def test_a_reused_process_encodes_and_rejects_the_same_orders_as_a_new_one(order):
    assert get_outcome(create_fast_encoder(), order) == get_outcome(encode_message, order)
