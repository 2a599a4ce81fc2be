import random

from pygments.lexers import find_lexer_class_by_name

from nbpress._sphinx.highlighting import quicker

PIECES = [
    *("x", "f(1)", " ", "\n", "    ", "'a'", 'f"{x!r}"', "# note", "def ", "=", "!=", ">>> ", "."),
    *("%time ", "%%bash\n", "!ls", "!!", "?", "??", "%", "5 % 2"),
]


def test_the_quicker_lexer_gives_the_tokens_of_ipython_s_own():
    ipython, rng = find_lexer_class_by_name("ipython3"), random.Random(0)
    ours, theirs = quicker(ipython)(stripnl=False), ipython(stripnl=False)
    for _ in range(2000):
        code = "".join(rng.choices(PIECES, k=rng.randint(1, 6)))
        assert list(ours.get_tokens(code)) == list(theirs.get_tokens(code)), code
