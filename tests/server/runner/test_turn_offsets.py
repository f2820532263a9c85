from itertools import pairwise

from cogmatch.server.runner.output import MAX_OUTPUT_BYTES, OutputBuffer


def test_turn_offsets_count_characters_and_skip_omitted_output():
    output = OutputBuffer()
    for text in "é\n", "a" * MAX_OUTPUT_BYTES, "omitted", "b" * MAX_OUTPUT_BYTES, "", "ü\n":
        output.append_bytes(text.encode())
        output.end_turn()
    turns = [output.get_text()[start:end] for start, end in pairwise([0, *output.get_turn_offsets()])]
    assert (turns[0], turns[2], set(turns[3]), turns[4:]) == ("é\n", "", {"b"}, ["", "ü\n"])
    assert turns[1].startswith("a") and turns[1].endswith("bytes of output omitted]\n")
