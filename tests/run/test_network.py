"""What a run reads from a server is an input that no cache can check."""

import contextlib
import http.server
import json
import shutil
import sys
import threading
import time

import pytest

from support import Folder, code, notebook, words

FETCH = "from urllib.request import urlopen\nprint(urlopen('{}').read().decode())"
TRACED_AND_NOT = pytest.mark.parametrize("trace", ["1", "0"])


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        is_down = self.server.failures > 0
        self.server.failures -= is_down
        self.send_response(503 if is_down else 200)
        self.end_headers()
        self.wfile.write(self.server.data.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def host(site):
    site.env["no_proxy"] = "*"
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.data, server.failures, server.requests = "first data", 0, 0
        server.name = f"localhost:{server.server_port}"
        server.url = f"http://{server.name}/t.csv"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        site.write("docs/a.ipynb", notebook("# A", code(FETCH.format(server.url))))
        yield server
        server.shutdown()


def is_cached(site, **env):
    return site.status("docs/a.ipynb", **env)["jobs"][0]["cached"]


@TRACED_AND_NOT
def test_each_build_runs_it_again_but_a_second_builder_does_not(site, host, trace):
    site.env["NBPRESS_TRACE"] = trace
    site.build()
    site.build(builder="singlehtml")
    assert host.requests == 1
    host.data = "second data"
    assert f'it reads from {host.name}, and "network_days" is 0' in site.build().stdout
    page = words(site.body("a"))
    assert "second data" in page and "It read from the network on that day." in page
    assert "Nothing that it depends on" not in page


def test_one_serve_session_reuses_it(site, host):
    for _ in range(2):
        site.build(NBPRESS_SERVING=str(time.time() - 60))
    assert host.requests == 1


def test_network_days_reuse_it_without_the_download_and_only_for_so_long(site, host, monkeypatch):
    source = f"import urllib.request\n_ = urllib.request.urlretrieve('{host.url}', 't.csv')"
    site.write("docs/a.ipynb", notebook(code(source)))
    site.write("nbpress.toml", 'network_days = 0\n[[policy]]\nmatch = "**"\nnetwork_days = 7')
    site.call("run")
    (site / "docs/t.csv").unlink()
    assert is_cached(site)
    later = time.time() + 8 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert not is_cached(site)


@pytest.mark.skipif(sys.platform != "linux", reason="Only a tracer sees a shell.")
def test_a_connection_by_another_program_counts(site, host):
    source = (
        f"%%bash\nexec 3<>/dev/tcp/127.0.0.1/{host.server_port}\nprintf 'GET /\\n\\n' >&3; cat <&3"
    )
    site.write("docs/a.ipynb", notebook(code(source)))
    site.call("run")
    assert f"it reads from 127.0.0.1:{host.server_port}" in site.call("run").stdout


@pytest.mark.skipif(sys.platform != "linux", reason="The address is laid out as on Linux.")
@TRACED_AND_NOT
def test_a_connection_by_native_code_counts(site, host, trace):
    source = f"""import ctypes, struct
libc, address = ctypes.CDLL(None), struct.pack(">HH4B8x", 0x200, {host.server_port}, 127, 0, 0, 1)
assert libc.connect(libc.socket(2, 1, 0), address, 16) == 0"""
    site.write("docs/a.ipynb", notebook(code(source)))
    site.call("run", NBPRESS_TRACE=trace)
    assert "it reads from 127.0.0.1" in site.status("docs/a.ipynb")["jobs"][0]["reason"]


def test_untraced_an_address_that_python_did_not_use_may_have_gone_to_native_code(site):
    site.write("docs/a.ipynb", notebook(code("path = 's3://bucket/t.parquet'")))
    assert "not cached: it may read from bucket" in site.call("run", NBPRESS_TRACE="0").stdout


@pytest.mark.posix
def test_a_database_on_a_unix_socket_counts(site):
    import socket
    import tempfile

    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/db")
        server.listen()
        source = f"import socket\nsocket.socket(socket.AF_UNIX).connect('{folder}/db')"
        site.write("docs/a.ipynb", notebook(code(source)))
        site.call("run")
        assert f"it reads from {folder}/db" in site.status("docs/a.ipynb")["jobs"][0]["reason"]


OWN_SERVER = """import http.server, socket, threading
from urllib.request import urlopen
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
socket.create_connection(("localhost", server.server_port)).close()
try:
    socket.getaddrinfo("data.invalid", 443, flags=socket.AI_NUMERICHOST)
except OSError:
    socket.socket(type=socket.SOCK_DGRAM).connect(("127.0.0.1", 9))"""
CLUSTER = """import distributed, os
with distributed.Client(n_workers=1, dashboard_address=None, host="127.0.0.1") as client:
    print(client.submit(abs, -1).result())
if hasattr(os, "fork") and not os.fork():
    print("from a fork", flush=True)
    os._exit(0)"""


@TRACED_AND_NOT
def test_its_own_servers_and_a_failed_look_up_do_not_count(site, trace):
    site.write("docs/a.ipynb", notebook("# A", code(OWN_SERVER)))
    site.write("docs/b.ipynb", notebook("# B", code(CLUSTER)))
    site.build(NBPRESS_TRACE=trace)
    assert is_cached(site)
    assert "network" not in words(site.body("a")) + words(site.body("b"))


def test_one_failure_is_tried_again(site, host):
    host.failures = 1
    assert f"again, since it failed and reads from {host.name}" in site.call("run").stdout
    assert host.requests == 2


def test_a_second_try_does_not_pass_on_what_the_first_left_half_written(site, host):
    source = f"""import os, urllib.request
if not os.path.exists("t.csv"):
    with open("t.csv", "wb") as file:
        file.write(urllib.request.urlopen("{host.url}").read())"""
    site.write("docs/a.ipynb", notebook(code(source)))
    host.failures = 1
    assert "HTTPError was raised" in site.call("run", expect=1).stderr


def test_in_an_outage_only_the_build_passes_and_only_on_the_same_inputs(site, host, tmp_path):
    site.write("docs/scale.txt", "1")
    source = "open('scale.txt').read()\n" + FETCH.format(host.url)
    site.write("docs/a.ipynb", notebook("# A", code(source)))
    site.build()
    clone = Folder(shutil.copytree(site.root, tmp_path / "clone", ignore=lambda *_: ["_build"]))
    clone.env = site.env
    host.failures = 100

    assert "published with a notice" in clone.build().stdout
    page = words(clone.body("a"))
    assert "first data" in page and "failed when this site was built" in page
    stderr = clone.call("run", expect=1).stderr
    assert f"twice, in a run that reads from {host.name}" in stderr
    assert "nbpress: raises" not in stderr
    said = clone.run(sys.executable, "-m", "pytest", "--nbpress", "-p", "no:xdist", expect=1).stdout
    assert host.name in said

    clone.write("docs/scale.txt", "2")
    assert host.name in clone.build(expect=1).stderr


def test_a_page_claims_no_more_of_a_rehearsal_than_its_server_allows(site, host):
    site.write("nbpress.toml", '[[policy]]\nmatch = "docs/a.*"\nmode = "none"\nrehearse = {}')
    site.write("docs/status.rst", "Status\n======\n\n.. nbpress-status::\n")
    site.build()
    assert "reading from the network: it ran there" in words(site.body("a"))
    host.failures = 100
    site.build()
    page, status = words(site.body("a")), words(site.body("status"))
    assert "not rehearsed: it reads from the network, and failed when this site was built" in page
    assert "a server failed" in status
    assert "is rehearsed" not in page + status
    assert host.name not in status
    site.call("run", expect=1)


def test_a_test_that_is_repeated_runs_the_notebook_again(site, host):
    """As pytest-rerunfailures does."""
    site.write(
        "conftest.py",
        """
        from _pytest.runner import runtestprotocol

        def pytest_runtest_protocol(item, nextitem):
            runtestprotocol(item, log=False, nextitem=nextitem)
        """,
    )
    host.failures = 2
    site.run(sys.executable, "-m", "pytest", "--nbpress", "-p", "no:xdist")
    assert host.requests == 3


def test_both_sides_of_a_diff_share_one_run(site, host):
    site.commit()
    found = json.loads(site.call("diff", "main", "--json").stdout)
    assert (found["changes"], host.requests) == ([], 1)


# The writer stalls halfway until the reader has counted, as in a slow download.
WRITER = """import os, time
with open(FILE, "w") as file:
    print(*range(492), sep="\\n", file=file, flush=True)
    while not os.path.exists(SIGN):
        time.sleep(0.02)
    time.sleep(1.5)
    print(*range(508), sep="\\n", file=file)"""
READER = """import os, time
while not os.path.exists(FILE) or not os.path.getsize(FILE):
    time.sleep(0.02)
rows = len(open(FILE).readlines())
os.makedirs(SIGN, exist_ok=True)
print("rows", rows)"""
BY_SIZE = "1000 if os.path.getsize(FILE) > 3000 else 492"


@pytest.mark.parametrize(
    ("file", "reader", "trace"),
    [
        ("t.csv", READER, "0"),
        ("../../.cache/t.csv", READER, "1"),
        ("t.csv", READER + "\nassert rows == 1000", "1"),
        ("t.csv", READER.replace("len(open(FILE).readlines())", BY_SIZE), "1"),
    ],
    ids=["untraced", "hidden", "failing", "by size"],
)
def test_a_run_that_read_a_file_while_another_wrote_it_runs_again(site, file, reader, trace):
    with contextlib.suppress(FileExistsError):
        (site / "../.cache").mkdir()
    names = f"FILE, SIGN = '{file}', '../../sign'\n"
    site.write("docs/a.ipynb", notebook("# A", code(names + reader)))
    site.write("docs/b.ipynb", notebook("# B", code(names + WRITER)))
    said = site.build(NBPRESS_JOBS="2", NBPRESS_TRACE=trace).stdout
    assert "t.csv while another notebook was writing it" in said
    assert "rows 1000" in words(site.body("a"))


def test_two_runs_that_save_and_load_one_file_each_get_their_own(site):
    source = """import os, time
open("model.txt", "w").write("{0}"); os.makedirs("../../{0}", exist_ok=True)
while not os.path.exists("../../{1}"):
    time.sleep(0.02)
print("loaded", open("model.txt").read())"""
    for name, other in ("ab", "ba"):
        site.write(f"docs/{name}.ipynb", notebook("# A", code(source.format(name, other))))
    site.build(NBPRESS_JOBS="2")
    assert "loaded a" in words(site.body("a")) and "loaded b" in words(site.body("b"))
