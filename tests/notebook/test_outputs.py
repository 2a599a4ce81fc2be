import random
from pathlib import Path

import pytest

from nbpress._notebook.outputs import last_state, settle
from nbpress._notebook.privacy import Scrubber
from support import stream


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("\r  0%\r 50%\r100%\n", "100%\n"),
        ("a\r\nb\r\n", "a\nb\n"),
        ("long line\rshort    \n", "short\n"),
        ("12\b\b34", "34"),
        ("\router 0\n\rinner 0\x1b[A\n\rinner 1\x1b[A\router 1\n", "outer 1\ninner 1\n"),
        ("working\r\x1b[Kok\n", "ok\n"),
        ("\x1b[31mred\x1b[0m\n", "\x1b[31mred\x1b[0m\n"),
    ],
)
def test_last_state(written, shown):
    assert last_state(written) == shown


def test_streams_do_not_depend_on_how_they_were_flushed():
    rng = random.Random(3)
    texts = {"stdout": "one\ntwo\n", "stderr": "\r0/2\r1/2\r2/2\n"}
    for _ in range(200):
        left, pieces = dict(texts), []
        while names := [name for name in left if left[name]]:
            name, size = rng.choice(names), rng.randint(1, 5)
            pieces.append(stream(left[name][:size], name))
            left[name] = left[name][size:]
        assert settle(pieces) == [stream("one\ntwo\n"), stream("2/2\n", "stderr")]


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("/tmp/ipykernel_41/1234.py:3: UserWarning", "[cell]:3: UserWarning"),
        (r"C:\Users\some one\AppData\Local\Temp\ipykernel_8\99.py:1", "[cell]:1"),
        ("File /srv/proj/.venv/lib/python3.12/site-packages/jax/a.py", "File .../jax/a.py"),
        (
            "\x1b[32m/usr/lib/python3.11/json/decoder.py\x1b[0m",
            "\x1b[32m.../json/decoder.py\x1b[0m",
        ),
        ("'/srv/proj/src/lib.py' in /srv/proj", "'src/lib.py' in ."),
        ("/home/someone/data.csv /Users/someone", "~/data.csv ~"),
        (r"'C:\\Users\\someone\\data'", r"'~\\data'"),
        ("saved to /tmp/tmpab12cd/x.png", "saved to [tmp]/x.png"),
        ("https://example.org/home/page /srv/project2 a/tmp/b", None),
    ],
)
def test_local_paths_are_scrubbed(text, scrubbed):
    assert Scrubber(Path("/srv/proj")).text(text) == (scrubbed or text)


def test_a_path_that_the_code_spells_out_stays():
    scrubber = Scrubber(Path("/srv/proj"), ["save('/tmp/checkpoints')"])
    assert scrubber.text("/tmp/checkpoints/1 /tmp/other") == "/tmp/checkpoints/1 [tmp]/other"


def test_on_this_machine_only_real_home_folders_are_scrubbed():
    scrubber = Scrubber(Path("/srv/proj"), is_local=True)
    data = "GET /home/products/12 /root/child/leaf /Users/42/groups"
    assert scrubber.text(f"{data} {Path.home()}") == f"{data} ~"


@pytest.mark.parametrize(
    "data",
    [
        "/home/index.html /Users/42 /root/item[1] /root/child/leaf /home /Users/alice",
        "GET /home/about/team /Users/42/groups /home/products/12 /home/shop/list?page=2",
        """<a href="/home/news/today">x</a> <img src='/Users/ann/face'> [a](/home/a/b)""",
        "/app/login /app /application/docs",
    ],
)
@pytest.mark.parametrize("is_local", [False, True])
def test_data_that_looks_like_a_path_stays(data, is_local):
    assert Scrubber(Path("/app"), is_local=is_local).text(data) == data


def test_a_home_in_a_warning_or_traceback_is_hidden_and_then_known():
    text = '/root/lib/a.py:3: UserWarning\nFile "/home/ann/b.py", line 1\ncwd: /home/ann'
    assert (
        Scrubber(Path("/app")).text(text)
        == '~/lib/a.py:3: UserWarning\nFile "~/b.py", line 1\ncwd: ~'
    )


@pytest.mark.posix
def test_a_project_at_the_top_of_the_disk_still_hides_its_own_files():
    assert Scrubber(Path("/usr")).text("/usr/bin/env /usr/login") == "bin/env /usr/login"
