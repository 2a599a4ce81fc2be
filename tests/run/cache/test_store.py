import errno
import functools
import http.server
import io
import json
import random
import shutil
import subprocess
import sys
import threading
import zipfile

import pytest

from nbpress import __version__
from nbpress._base.files import digest
from nbpress._run.cache import archive
from support import code, notebook


@pytest.fixture
def filled(site):
    site.write("docs/a.ipynb", notebook("# Title", code("print('hello')")))
    site.call("run")
    return site


def entries(site):
    return sorted((site / ".nbpress-cache/runs").glob("*"))


def is_cached(site):
    return site.status("docs/a.ipynb")["jobs"][0]["cached"]


def entry_name(data, slot="0" * 32):
    return f"{slot}-{digest(data)}.json"


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in members.items():
            file.writestr(name, data)
    return buffer.getvalue()


class OnlyNamedPrograms(http.server.SimpleHTTPRequestHandler):
    """Read the Docs asks programs to name themselves."""

    def do_GET(self):
        if self.headers["User-Agent"] == f"nbpress/{__version__}":
            super().do_GET()
        else:
            self.send_error(403)


@pytest.fixture
def served(tmp_path):
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(OnlyNamedPrograms, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}/nbpress-cache.zip"
        server.shutdown()


def test_damaged_and_foreign_entries_are_misses(filled):
    (entry,) = entries(filled)
    good = entry.read_bytes()
    for damaged in (good[:100], good.replace(b"hello", b"jello"), b""):
        entry.write_bytes(damaged)
        assert not is_cached(filled)
    entry.unlink()
    changes = [{"layout": "0"}, {"inputs": []}, {"conditions": 1}, {"result": {"outputs": [[1]]}}]
    for foreign in (json.dumps(json.loads(good) | change).encode() for change in changes):
        entry.with_name(entry_name(foreign, entry.name[:32])).write_bytes(foreign)
    assert not is_cached(filled)
    entry.write_bytes(good)
    assert is_cached(filled)


def test_the_cache_ignores_itself_in_git(filled):
    filled.commit()
    assert ".nbpress-cache" not in filled.git("ls-files")


def test_a_forced_run_that_fails_takes_the_old_entry_with_it(site):
    unseen_read = "import os; assert 'unseen'.upper() not in dict(os.environ)"
    site.write("docs/a.ipynb", notebook(code(unseen_read)))
    site.call("run")
    assert (
        "running docs/a.ipynb: --force" in site.call("run", "--force", expect=1, UNSEEN="1").stdout
    )
    assert not is_cached(site)


def test_a_build_with_nothing_to_do_writes_nothing_in_the_cache(filled):
    def times():
        folder = filled / ".nbpress-cache"
        return {path: path.stat().st_ctime_ns for path in (folder, *folder.rglob("*"))}

    filled.build()
    before = times()
    filled.build()
    assert times() == before


def test_an_entry_in_use_outlasts_newer_ones_that_are_not(site):
    site.write("nbpress.toml", "cache_megabytes = 1")
    site.write("docs/a.ipynb", notebook(code("print('x' * 400_000)")))
    site.call("run")
    site.write("docs/b.ipynb", notebook(code("print('y' * 400_000)")))
    site.call("run", "docs/b.ipynb")
    site.edit("docs/b.ipynb", "'y'", "'z'")
    site.call("run")
    assert len(entries(site)) == 2
    assert is_cached(site)


def test_size_is_bounded(site):
    site.write("nbpress.toml", "cache_megabytes = 1")
    for name in "ab":
        site.write(f"docs/{name}.ipynb", notebook(code("print('x' * 700_000)")))
    site.call("run")
    assert len(entries(site)) == 1


def test_a_full_disk_costs_only_the_entry(site, monkeypatch):
    def fill_up(path, data):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    site.write("docs/a.ipynb", notebook(code("1")))
    monkeypatch.setattr("pathlib.Path.write_bytes", fill_up)
    assert "not cached: No space left" in site.call("run").stdout
    assert entries(site) == []


def test_runs_at_once_and_a_killed_one_leave_a_usable_cache(site):
    site.write("docs/a.ipynb", notebook(code("1")))
    command = [sys.executable, "-m", "nbpress", "run"]
    start = functools.partial(subprocess.Popen, command, cwd=site.root, env=site.environment())
    with start(stdout=subprocess.PIPE) as killed, start() as first, start() as second:
        killed.stdout.readline()
        killed.kill()
    assert (first.returncode, second.returncode) == (0, 0)
    assert is_cached(site)


def test_a_published_cache_seeds_a_fresh_clone_and_is_still_checked(filled, served):
    folder, url = served
    filled.write("docs/b.ipynb", notebook("# Other", code("1")))
    filled.write("nbpress.toml", f'publish_cache = true\ncache_from = "{url}"')
    assert "cache_from is unusable (HTTP Error 404" in filled.build().stdout
    shutil.copy(filled / "_build/html/nbpress-cache.zip", folder)
    shutil.rmtree(filled / ".nbpress-cache")
    filled.edit("docs/b.ipynb", '"1"', '"2"')
    stdout = filled.call("run").stdout
    assert "running docs/b.ipynb: the code changed" in stdout
    assert "running docs/a.ipynb" not in stdout


def test_an_archive_cannot_write_outside_the_cache(tmp_path):
    name = entry_name(b"{}")
    hostile = [f"../{name}", f"{tmp_path}/{name}", f"sub/{name}", "conf.py", entry_name(b"other")]
    file = io.BytesIO(zipped(dict.fromkeys([*hostile, name], b"{}")))
    assert archive.unpack(file, tmp_path / "cache", 1000) == 1
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / "cache" / name]


@pytest.mark.parametrize(
    "data", [bytes(10**6), random.Random(5).randbytes(10**5)], ids=["unpacked", "packed"]
)
def test_an_archive_cannot_pass_the_limit(tmp_path, served, data):
    folder, url = served
    (folder / "nbpress-cache.zip").write_bytes(zipped({entry_name(data): data}))
    with pytest.raises(archive.SeedFailed, match="size limit"):
        archive.seed(url, tmp_path / "cache", 50_000)
    assert not (tmp_path / "cache").exists()


def test_a_corrupted_archive_is_refused_or_yields_only_whole_entries(tmp_path):
    rng, content = random.Random(6), b'{"a": 1}' * 20
    good = zipped({entry_name(content): content})
    refused = 0
    for _ in range(2000):
        data = bytearray(good)
        for _ in range(rng.randint(1, 4)):
            data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            archive.unpack(io.BytesIO(data), tmp_path, 10_000)
        except archive.SeedFailed:
            refused += 1
    assert refused
    assert {path.read_bytes() for path in tmp_path.iterdir()} == {content}
