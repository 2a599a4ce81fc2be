"""Plant a marked value by each route, and search all that nbpress publishes or sends for them."""

import sys

from support import code, markdown, notebook, stream
from support.hardware import GPU_SETTINGS, mock_gpus
from support.machines import Machine
from support.searching import found_in

# A mark is "zz", a kind and a word. Code builds it from parts, since code is published.
SECRET, REMOVED, UNTRACKED = r"zzsecret[a-z]+", r"zzremoved[a-z]+", r"zzuntracked[a-z]+"
SETTINGS = f"""
publish_cache = true
{GPU_SETTINGS}
[[policy]]
match = "docs/saved.ipynb"
mode = "saved"
"""
SHOW_ALL = "import os, mylib\nprint(mylib.STEPS, [v for v in os.environ.values() if 'zz' in v])"
RUN_BY_HAND = """
import nbclient, nbformat
notebook = nbformat.read("hosted.ipynb", 4)
nbclient.NotebookClient(notebook, kernel_name="python3").execute()
nbformat.write(notebook, "hosted.ipynb")
"""


def secret(word):
    return f"zzsecret{word}-4f9a81c2d7e6"


def test_no_planted_value_is_in_a_site_an_archive_a_recording_an_export_or_a_report(site, tmp_path):
    machine = Machine(tmp_path / "machine")
    machine.variables["THERE_TOKEN"] = secret("there")
    site.env |= {
        "SERVICE_API_KEY": secret("here"),
        "DATABASE_URL": f"postgresql://app:{secret('address')}@db/app",
    }
    site.write("nbpress.toml", SETTINGS)
    site.write("docs/mylib.py", "STEPS = 10\n")
    run = notebook(
        "# Run",
        code(SHOW_ALL),
        code("raise OSError(os.environ['DATABASE_URL'])", ["raises-exception"]),
        code("os.environ['LATE_TOKEN'] = open('../.env').read().split()[1]\n%env LATE_TOKEN"),
        code("print('zz' + 'removedcell')", ["remove-cell"]),
        code("'zz' + 'removedoutput'", ["remove-output"]),
        markdown("zzremovedprose", metadata={"tags": ["remove-cell"]}),
    )
    site.write("docs/run.ipynb", run)
    for name in ("local", "remote", "hosted"):
        hidden = code("'zz' + 'removedrecorded'", ["remove-output"])
        site.write(f"docs/{name}.ipynb", notebook("# Title", code(SHOW_ALL, ["needs-gpu"]), hidden))
    site.commit()
    site.write(".env", f"zzuntrackedenv {secret('late')}")
    site.write("notes/patients.csv", "zzuntrackedpatient")
    site.write("docs/saved.ipynb", notebook("# Saved", code("1", outputs=[stream(secret("here"))])))

    said = site.call("record", "docs/local.ipynb", **mock_gpus(site)).text
    said += site.call("record", "docs/remote.ipynb", "--on", machine.command).text
    said += site.call("record", "docs/hosted.ipynb", "--export", tmp_path / "export.ipynb").text
    machine.write("hosted.ipynb", (tmp_path / "export.ipynb").read_bytes())
    machine.run(sys.executable, "-c", RUN_BY_HAND, COLAB_KEY=secret("hosted"), **mock_gpus(machine))
    said += site.call("record", "docs/hosted.ipynb", "--from", machine / "hosted.ipynb").text
    said += site.build(expect=1).text
    site.edit("docs/mylib.py", "10", "11")
    report = tmp_path / "report.html"
    said += site.call("diff", "_build/html", "--only", "run", "--html", report, expect=1).text
    (tmp_path / "said.txt").write_text(said, encoding="utf-8")

    # Each value did take its route.
    for name in ("SERVICE_API_KEY", "DATABASE_URL", "LATE_TOKEN", "THERE_TOKEN", "COLAB_KEY"):
        assert f"the secret variable {name}, which is masked" in said
    assert "[masked SERVICE_API_KEY]" in said
    assert len(found_in(site / ".nbpress-cache", REMOVED)) == 3
    assert found_in(site / "_build/html/nbpress-cache.zip", "masked late_token")
    assert found_in(tmp_path / "export.ipynb", "steps = 10")

    for place in (site / "_build", report, tmp_path / "said.txt"):
        assert found_in(place, f"{SECRET}|{REMOVED}|{UNTRACKED}") == {}
    # These stay with the author, and so keep what a page removes.
    for place in (site / "docs/recordings", site / ".nbpress-cache", tmp_path / "export.ipynb"):
        assert found_in(place, f"{SECRET}|{UNTRACKED}") == {}
