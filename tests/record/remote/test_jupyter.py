"""`--on http(s)://`, against a real jupyter_server with a token, and a real JupyterHub."""

import http.server
import json
import os
import random
import shutil
import threading
import urllib.request
from pathlib import Path

import pytest

from support.hardware import GPU_SETTINGS
from support.machines import (
    RECORDING,
    TOKEN,
    Machine,
    free_port,
    jupyter_server,
    press_ctrl_c,
    recording_forever,
    serving,
    wait_until,
    write_cells,
    write_tracked,
)

HUB = os.environ.get("NBPRESS_TEST_JUPYTERHUB")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("server"))
    with jupyter_server(machine) as address:
        machine.url = f"http://{address}"
        yield machine


def ask(url):
    request = urllib.request.Request(url, headers={"Authorization": f"token {TOKEN}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)


def record(project, url, token=TOKEN, **options):
    return project.call("record", "docs", "--on", url, JUPYTER_TOKEN=token, **options)


def test_one_command_records_there_and_the_site_builds(project, server):
    project.write("nbpress.toml", GPU_SETTINGS)
    outcome = record(project, f"{server.url}/lab/tree/Untitled.ipynb")
    assert "running docs/a.ipynb (gpu recording), cell 2" in outcome.stdout
    assert not ask(f"{server.url}/api/kernels")
    assert not server.leftovers()
    assert TOKEN not in outcome.text + server.read("server.log")
    project.build()
    assert "42 there" in project.body("a").get_text()


@pytest.mark.slow
def test_sizes_pass_the_servers_limits_and_the_token_stays_hidden(project, server):
    write_tracked(project, "data.bin", random.randbytes(12 * 2**20))
    write_cells(
        project,
        "import os\nprint(os.path.getsize('../data.bin'), os.environ.get('JUPYTER_TOKEN'))",
        "for line in range(2000):\n    print('x' * 2500, flush=True)",
        f"print({TOKEN[::-1]!r}[::-1])",
    )
    record(project, server.url)
    cells = json.loads(project.read(RECORDING))["cells"]
    size, long, token = (cell["outputs"][0]["text"] for cell in cells)
    assert (size, len(long), token) == (
        [f"{12 * 2**20} None\n"],
        2000,
        ["[masked JUPYTER_TOKEN]\n"],
    )


def test_refusals_are_named(project, server):
    assert "refused the token" in record(project, server.url, "wrong", expect=1).stderr
    assert "wants a token" in record(project, server.url, "", expect=1).stderr
    elsewhere = server.url.replace("/lab", "/other")
    assert "no Jupyter server answers" in record(project, elsewhere, expect=1).stderr
    closed = f"http://127.0.0.1:{free_port()}"
    assert "cannot be reached" in record(project, closed, expect=1).stderr
    project.write("nbpress.toml", '[hardware.gpu]\npython = "/absent/python"')
    assert "/absent/python" in record(project, server.url, expect=1).stderr
    assert not ask(f"{server.url}/api/kernels")


@pytest.mark.slow
def test_a_server_without_a_token(project, machine):
    with jupyter_server(machine, "--IdentityProvider.token=") as address:
        record(project, f"http://{address}", token="")
        assert not ask(f"http://{address}/api/kernels")
    assert "42 there" in project.read(RECORDING)


def test_a_hub_is_asked_for_a_server_without_a_body(project):
    """JupyterHub 5 saves any body as the user's profile."""
    bodies = []

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == "/hub/api/user" else 404)
            self.end_headers()
            self.wfile.write(b'{"name": "ada"}')

        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_error(429)

        do_DELETE = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        stderr = record(project, f"http://127.0.0.1:{hub.server_port}", expect=1).stderr
        hub.shutdown()
    assert "could not start your server (HTTP 429" in stderr
    assert bodies == [b""]


def test_ctrl_c_stops_the_kernel(project, server):
    with recording_forever(project, server.url, JUPYTER_TOKEN=TOKEN) as process:
        press_ctrl_c(process)
    assert not ask(f"{server.url}/api/kernels")
    assert not server.leftovers()


@pytest.mark.slow
def test_the_kernel_does_not_outlive_a_killed_command(project, server):
    with recording_forever(project, server.url, JUPYTER_TOKEN=TOKEN):
        assert ask(f"{server.url}/api/kernels")
    wait_until(lambda: not ask(f"{server.url}/api/kernels") and not server.leftovers())


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("openssl"), reason="there is no openssl")
def test_certificates_are_checked_and_a_lost_server_is_named(project, machine):
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    files = ["-keyout", "key.pem", "-out", "cert.pem"]
    machine.run("openssl", *request, "-addext", "subjectAltName=IP:127.0.0.1", *files)
    options = f"--certfile={machine / 'cert.pem'}", f"--keyfile={machine / 'key.pem'}"
    with jupyter_server(machine, *options) as address:
        url = f"https://{address}"
        assert "certificate is not trusted" in record(project, url, expect=1).stderr
        trust = {"JUPYTER_TOKEN": TOKEN, "SSL_CERT_FILE": str(machine / "cert.pem")}
        with recording_forever(project, url, **trust) as process:
            machine.server.kill()
            printed = process.communicate(timeout=60)[0]
    assert "the connection was lost" in printed
    assert f"the kernel at {url}/api/kernels/" in printed
    wait_until(lambda: not machine.leftovers())


@pytest.mark.slow
@pytest.mark.skipif(not HUB, reason="`nox -s machines` installs JupyterHub")
def test_a_hub_starts_the_users_server_and_stops_it_again(project, machine):
    port, proxy, api = free_port(), free_port(), free_port()
    variables = machine.variables | {"PATH": f"{Path(HUB).parent}:{machine.variables['PATH']}"}
    machine.write(
        "jupyterhub_config.py",
        f"""
        c.JupyterHub.bind_url = "http://127.0.0.1:{port}"
        c.JupyterHub.hub_bind_url = "http://127.0.0.1:{api}"
        c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{proxy}"
        c.JupyterHub.authenticator_class = "null"
        c.JupyterHub.spawner_class = "simple"
        c.Authenticator.allowed_users = {{"ada"}}
        c.JupyterHub.api_tokens = {{{TOKEN!r}: "ada"}}
        c.SimpleLocalProcessSpawner.home_dir_template = {str(machine / "home")!r}
        c.Spawner.cmd = [{str(Path(HUB).with_name("jupyterhub-singleuser"))!r}, "--allow-root"]
        c.Spawner.environment = {variables!r}
        c.Spawner.http_timeout = 120
        """,
    )
    url = f"http://127.0.0.1:{port}"
    proxy_folder = Path(HUB).parent / "node_modules/.bin"
    env = machine.environment(PATH=f"{proxy_folder}{os.pathsep}{os.environ['PATH']}")
    with serving([HUB], api, machine / "hub.log", cwd=machine.root, env=env):
        wait_until(lambda: "is now running" in machine.read("hub.log"))
        assert "while the hub starts your server" in record(project, f"{url}/hub/home").stdout
        assert "42 there" in project.read(RECORDING)
        wait_until(lambda: not ask(f"{url}/hub/api/user")["servers"])
        assert "refused the token" in record(project, url, "wrong", expect=1).stderr
