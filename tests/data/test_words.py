from hypothesis import given
from hypothesis import strategies as st

from markova.data.words import Lines, whole_lines

pieces = st.sampled_from(["a", "b", "abcdefgh", "词", "\0", " ", "\t", "\n"])


@given(st.lists(pieces, max_size=60).map("".join))
def test_lines_are_cut_as_python_cuts_them(text):
    lines = Lines.of(text.encode())
    codes, words = lines.numbered()
    expected = {number: line.split() for number, line in enumerate(text.split("\n")) if line.split()}
    spans = zip(lines.numbers, lines.offsets, lines.offsets[1:], strict=False)
    assert {number: [words[code] for code in codes[a:b]] for number, a, b in spans} == expected
    assert len(set(words)) == len(words)


def test_many_words_and_many_parts():
    words = [f"a-long-shared-beginning-{number % 70_000}" for number in range(150_000)]
    raw = "\n".join(words).encode()
    codes, found = Lines.of(raw).numbered()
    assert (found, codes[-1]) == (words[:70_000], 149_999 % 70_000)
    parts = list(map(bytes, whole_lines(raw)))
    assert b"".join(parts) == raw
    assert [part[-1:] for part in parts] == [b"\n"] * (len(parts) - 1) + [b"9"]
    assert len(parts) > 1
