import inspect
import random
import re

import pygments.lexers.python
from pygments.lexers import find_lexer_class_by_name

from nbpress._sphinx.highlighting import quicker

PIECES = [
    *("x", "f(1)", " ", "\n", "    ", "'a'", 'f"{x!r}"', "# note", "def ", "=", "!=", ">>> ", "."),
    *("%time ", "%%bash\n", "!ls", "!!", "?", "??", "%", "5 % 2"),
    *("len", "self", "match ", "import ", "from ", "r", "b", '"""', "é", "1", "e5", "[", ":", "-"),
    *("==", "*", "in", "yield", "class ", "@", "\\", "\t", "x = ", "%%time\n", "__init__", ","),
]


def test_the_quicker_lexer_gives_the_tokens_of_ipython_s_own():
    ipython, rng = find_lexer_class_by_name("ipython3"), random.Random(0)
    ours, theirs = quicker(ipython)(stripnl=False), ipython(stripnl=False)
    samples = ["".join(rng.choices(PIECES, k=rng.randint(1, 8))) for _ in range(2000)]
    # The lexer's own module lists every word that it colours.
    lexer_module = inspect.getsource(pygments.lexers.python)
    python_3 = lexer_module.partition("class Python2Lexer")[0]
    python_3 = re.sub("[%?!]", "", python_3)
    for code in (*samples, python_3, python_3.replace("'", " ").replace('"', " ")):
        assert list(ours.get_tokens(code)) == list(theirs.get_tokens(code)), code
