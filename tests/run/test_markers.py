import random

import pytest

from nbpress._run.markers import MarkerReader, WrongMarker
from nbpress._run.step import Step

READER = MarkerReader(["cpu", "gpu", "tpu", "big-gpu"])
EQUIVALENTS = [
    ("needs tpu", "needs-tpu", {"needs": "tpu"}),
    ("needs big-gpu only", "needs-big-gpu-only", {"needs": "big-gpu", "only": True}),
    ("switch cpu", "switch-cpu", {"switch": "cpu"}),
    ("skip", "skip-execution", {"skip": True}),
    ("raises", "must-raise", {"must_raise": True}),
    ("no-rehearse", "no-rehearse", {"no_rehearse": True}),
]


@pytest.mark.parametrize(("comment", "tag", "meaning"), EQUIVALENTS)
def test_comment_and_tag_mean_the_same(comment, tag, meaning):
    assert READER.read(1, f"# nbpress: {comment}\nx = 1", []) == Step(1, "x = 1", **meaning)
    assert READER.read(1, "x = 1", [tag]) == Step(1, "x = 1", **meaning)


def test_case_spacing_and_position_do_not_matter():
    rng = random.Random(1)
    for _ in range(300):
        comment, _, meaning = rng.choice(EQUIVALENTS)
        gaps = [rng.choice(["", " ", "  ", "\t"]) for _ in range(5)]
        typed = "{}#{}nbpress{}:{}".format(*gaps) + comment.replace(" ", rng.choice([" ", "   "]))
        typed = "".join(rng.choice([letter, letter.upper()]) for letter in typed) + gaps[4]
        lines = ["a = '#'", "%time b = 2", 'c = """x"""']
        marked = list(lines)
        marked.insert(rng.randint(0, 3), typed)
        assert READER.read(1, "\n".join(marked), []) == Step(1, "\n".join(lines), **meaning)


@pytest.mark.parametrize(
    "source",
    [
        's = """\n# nbpress: skip\n"""',
        "s = '# nbpress: skip'",
        "# nbpress runs this cell",
        "# nb: x",
    ],
)
def test_lookalikes_are_left_alone(source):
    assert READER.read(1, source, ["needs-review", "hide-input"]) == Step(1, source)


@pytest.mark.parametrize(
    ("source", "tags", "cure"),
    [
        ("# nbpress: need tpu", [], "# nbpress: needs tpu"),
        ("# nbpress: needs tpuu", [], "# nbpress: needs tpu"),
        ("# nbpres: skip", [], "# nbpress: skip"),
        ("# nbpress skip", [], "# nbpress: skip"),
        ("# nbpress: must-raise", [], "# nbpress: raises"),
        ("# nbpress: xyzzy", [], "the markers are"),
        ("x = 1  # nbpress: skip", [], "its own line"),
        ("# nbpress: needs tpu\n# nbpress: switch gpu", [], "keep one"),
        ("", ["need-tpu"], "needs-tpu"),
    ],
)
def test_mistakes_get_a_suggestion(source, tags, cure):
    with pytest.raises(WrongMarker) as raised:
        READER.read(1, source, tags)
    assert cure in raised.value.cure


def test_random_text_is_read_or_refused_and_reading_twice_changes_nothing():
    rng = random.Random(2)
    pieces = [
        "#",
        "nbpress",
        ":",
        " ",
        "\n",
        "skip",
        "needs",
        "tpu",
        '"',
        "'''",
        "\\",
        "//",
        "é",
        "\0",
    ]
    for _ in range(5000):
        source = "".join(rng.choices([*pieces, "# nbpress: skip\n"], k=rng.randint(0, 14)))
        try:
            step = READER.read(1, source, [])
        except WrongMarker:
            continue
        assert (step.code == source) == (step == Step(1, step.code))
        assert READER.read(1, step.code, []) == Step(1, step.code)
