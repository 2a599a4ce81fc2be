"""The nearest name is found among thousands, without comparing the word with each."""

import random
import string

from nbpress._base.errors import Spellings


def test_a_typo_finds_its_name_among_thousands():
    chance = random.Random(0)
    topics = ["".join(chance.choices(string.ascii_lowercase, k=8)) for _ in range(3000)]
    spellings = Spellings(f"How-to-use-{topic}" for topic in topics)
    for topic in chance.sample(topics, 100):
        gap = chance.randrange(len(topic))
        typed = f"how-to-use-{topic[:gap]}{topic[gap + 1 :]}"
        assert spellings.nearest(typed) == f"How-to-use-{topic}"
    assert spellings.nearest("12345") is None
