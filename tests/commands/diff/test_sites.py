"""Finding the notebooks of a site, in a folder and over HTTP."""

import json
import shutil
import socket
from pathlib import Path
from unittest import mock

import pytest

from nbpress._base import limits
from nbpress._commands.diff import web
from support import code, markdown, notebook, stream


def page(value, *before):
    return notebook(*before, code("print(loss())", outputs=[stream(f"{value}\n")]))


def test_a_site_of_the_first_release_is_refused_with_the_cure(folder, built, server):
    folder.write("old/a.ipynb", page(1))
    folder.write("old/searchindex.js", 'Search.setIndex({"docnames": ["a"]})')
    built("new", {"a": page(1)})
    for old in ("old", f"{server.address}/old/index.html"):
        refusal = folder.call("diff", old, "new", expect=2).stderr
        assert "a site of nbpress 0.1 has none, so build that again" in refusal


def test_a_site_of_the_last_release_still_compares(site):
    """nbpress 0.2.0 made the sample: a project with an accepted recording, and its built site."""
    sample = json.loads(Path(__file__).with_name("site-0.2.0.json").read_bytes())
    for name, content in sample.items():
        site.write(name, content)
    assert site.call("diff", "published").stdout == "No output differs in 1 notebook.\n"

    site.write("docs/lib.py", "LOSS = 3.75")
    found = json.loads(site.call("diff", "published", "--json", expect=1).stdout)["changes"]
    for each in found:  # The sample names the versions of the libraries that it was made with.
        each["causes"] = [cause for cause in each["causes"] if " -> " not in cause]
    assert [(each["cell"], each["old"], each["new"], each["causes"]) for each in found] == [
        (2, "here 2.25", "here 3.75", ["docs/lib.py"]),
        (4, "there 2.25", "there 3.75", ["docs/lib.py"]),
    ]
    site.call("record", "docs", "--accept")
    found = json.loads(site.call("diff", "published", "--json", expect=1).stdout)
    assert [[each["cell"] for each in found[key]] for key in ("changes", "accepted")] == [[2], [4]]


def test_a_page_in_a_folder_is_found_from_the_address_of_the_index(built, changes, server):
    built("old", {"guide/a b": page(1.198, markdown("> Recorded", id="nbpress-note"))})
    built("new", {"guide/a b": page(1.392)})
    assert changes(f"{server.address}/old/index.html", "new") == [("guide/a b", 1, "output")]


def test_unchanged_pages_are_not_fetched(built, changes, server):
    built("old", {"same": page(1), "other": page(1)})
    built("new", {"same": page(1), "other": page(2)})
    server.answers["/latest/nbpress-pages.json"] = (302, "/old/nbpress-pages.json")
    server.answers["/latest/other.ipynb"] = (302, "/old/other.ipynb")
    assert changes(f"{server.address}/latest", f"{server.address}/new/") == [("other", 1, "output")]
    assert not [path for path, _ in server.requests if "same" in path]
    assert all(agent.startswith("nbpress/") for _, agent in server.requests)


def test_other_hosts_get_under_four_requests_a_second(built, server):
    built("old", {})
    website = web.Website(server.address)
    with mock.patch.object(web, "_LOOPBACK", ()), mock.patch.object(web, "time") as clock:
        clock.monotonic.return_value = 0
        website.read("old/nbpress-pages.json")
        website.read("old/nbpress-pages.json")
    assert clock.sleep.call_args.args[0] > 1 / 4


def test_a_site_cannot_lead_to_local_files(folder, built, server):
    built("new", {"a": page(1)})
    private = folder.write("private.ipynb", page("secret"))
    built("old", {"a": page(2)})
    server.answers["/old/a.ipynb"] = (302, private.as_uri())
    assert "secret" not in folder.call("diff", f"{server.address}/old", "new", expect=2).text
    for name in ("../private", str(private.with_suffix("")), "a\x1b[2J"):
        folder.write("old/nbpress-pages.json", {"version": 1, "pages": {name: "0"}})
        for old in ("old", f"{server.address}/old"):
            assert "no page's name" in folder.call("diff", old, "new", expect=2).stderr


def test_what_cannot_be_read_is_exit_2(folder, built, server):
    def refusal(old, *more):
        return folder.call("diff", old, "new", *more, expect=2).stderr

    built("new", {"a": page(1)})
    built("old", {"a": page(2)})
    address = f"{server.address}/old"
    assert "no such folder" in refusal("nowhere")
    folder.site().write("docs/a.ipynb", page(1))
    assert "not a built site" in refusal("docs")
    assert "nbpress-pages.json cannot be read there" in refusal(f"{server.address}/docs")
    assert "hunter2" not in refusal(address.replace("//", "//me:hunter2@"))
    assert "cannot be written" in refusal("old", "--html", "docs")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        assert "cannot be reached" in refusal(f"http://127.0.0.1:{unheard.getsockname()[1]}")
    with mock.patch.object(limits, "FILE_BYTES", 10):
        assert "over 0 MB" in refusal(address)
    with mock.patch.object(web, "SITE_SECONDS", 0):
        assert "took over" in refusal(address)
    folder.write("old/a.ipynb", page(2) | {"metadata": {"nbpress": {"tolerance": "x"}}})
    assert "old/a.ipynb: the notebook's metadata is malformed" in refusal("old")
    folder.write("old/a.ipynb", '{"cells": [')
    assert "truncated" in refusal("old")
    (folder / "old/a.ipynb").unlink()
    assert "a.ipynb is missing" in refusal(address)
    server.answers["/old/a.ipynb"] = (503, "")
    assert "HTTP status 503" in refusal(address)
    folder.write("old/nbpress-pages.json", {"version": 2, "pages": {}})
    assert "later nbpress" in refusal("old")


@pytest.mark.slow
def test_an_upgrade_from_conda_forge_is_named_as_a_cause(site, monkeypatch):
    """Its packages say that they were installed from a folder of the machine that built them."""

    def install(version):
        info = f"site-packages/solver-{version}.dist-info"
        shutil.rmtree(site / "site-packages", ignore_errors=True)
        site.write("site-packages/solver.py", f"RESULT = {version}")
        site.write(f"{info}/METADATA", f"Name: solver\nVersion: {version}")
        site.write(f"{info}/RECORD", "solver.py,,")
        site.write(f"{info}/direct_url.json", '{"url": "file:///feedstock/work", "dir_info": {}}')

    install("1.0")
    site.env["PYTHONPATH"] = str(site / "site-packages")
    monkeypatch.syspath_prepend(site / "site-packages")
    site.write("docs/lib.py", "from solver import RESULT")
    site.write("docs/a.ipynb", notebook("# A", code("import lib; lib.RESULT")))
    site.build()
    install("2.25")
    said = site.call("diff", "_build/html", "--json", "--no-confirm", expect=1).stdout
    assert json.loads(said)["changes"][0]["causes"] == ["solver 1.0 -> 2.25"]
