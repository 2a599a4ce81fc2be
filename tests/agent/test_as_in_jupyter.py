"""Ordinary cells give the same outputs under nbpress's watch as in a plain kernel."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from nbpress._notebook.outputs import ANSI
from support import Folder, code, notebook, results

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The cells use Linux's shell.")

POOL = """\
with multiprocessing.get_context("{}").Pool(2) as pool:
    print(pool.map(os.path.getsize, ["f", "workers.py"]), pool.map(workers.read, "ff"))"""
LOOK_OFTEN = """\
missing = sum(not os.path.exists("f") or "f" not in os.listdir() for _ in range(2000))
"""
CELLS = {
    "imports": "import asyncio, concurrent.futures, ctypes, multiprocessing, os, pathlib, select\n"
    "import shutil, signal, sqlite3, subprocess, sys, tempfile, threading, time, warnings, workers",
    "background jobs": "%%sh\nn=0\n"
    "for i in $(seq 200); do cat f >/dev/null & [ -f f ] || n=$((n+1)); done; wait; echo $n",
    "a fast timer": "ticks = []\nsignal.signal(signal.SIGALRM, lambda *_: ticks.append(1))\n"
    f"signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)\n{LOOK_OFTEN}"
    "signal.setitimer(signal.ITIMER_REAL, 0)\nmissing, len(ticks) > 0",
    "a handler for children": "signal.signal(signal.SIGCHLD, lambda *_: None)\n"
    "children = [subprocess.Popen(['sleep', str(n / 500)]) for n in range(40)]\n"
    f"{LOOK_OFTEN}signal.signal(signal.SIGCHLD, signal.SIG_DFL)\n"
    "missing, {child.wait() for child in children}",
    "an ignored signal in native code": "child = subprocess.Popen(['sleep', '0.05'])\n"
    "with select.epoll() as poll:\n"
    "    events = ctypes.create_string_buffer(64)\n"
    "    print(ctypes.CDLL(None).epoll_wait(poll.fileno(), events, 1, 400), child.wait())",
    "an alarm that raises": "def ring(*_): raise TimeoutError('rang')\n"
    "signal.signal(signal.SIGALRM, ring)\nsignal.setitimer(signal.ITIMER_REAL, 0.05)\n"
    "time.sleep(60)",
    "stopping a child": "child = subprocess.Popen(['sleep', '60'])\n"
    "child.send_signal(signal.SIGSTOP)\n"
    "print(os.WIFSTOPPED(os.waitpid(child.pid, os.WUNTRACED)[1]))\n"
    "child.send_signal(signal.SIGCONT)\nchild.terminate()\nchild.wait()",
    "a child that crashes": "subprocess.run(['sh', '-c', 'kill -SEGV $$']).returncode",
    "a child's own trap": "!sh -c 'trap \"echo caught\" TRAP; kill -TRAP $$; echo on'",
    "a timeout": "!timeout 0.1 sleep 60; echo $?",
    "a broken pipe": "!yes | head -2",
    "a named pipe": "!mkfifo pipe; echo through > pipe & cat pipe; wait; rm pipe",
    "fork": POOL.format("fork"),
    "spawn": POOL.format("spawn"),
    "forkserver": POOL.format("forkserver"),
    "a process pool's error": "with concurrent.futures.ProcessPoolExecutor(1) as pool:\n"
    "    print(pool.submit(os.getenv, None).exception().__cause__)",
    "threads": "with concurrent.futures.ThreadPoolExecutor(8) as pool:\n"
    "    print(set(pool.map(workers.read, 'f' * 200)))",
    "a program started by a thread": "worker = threading.Thread(target=os.system, args=[':>g'])\n"
    "worker.start(); worker.join(); os.remove('g')",
    "exec in a thread": '!python -c "import os, threading; '
    "threading.Thread(target=os.execlp, args=['cat', 'cat', 'f']).start()\"",
    "asyncio": "child = await asyncio.create_subprocess_shell('cat f', stdout=subprocess.PIPE)\n"
    "await asyncio.gather(child.communicate(), asyncio.to_thread(workers.read, 'f'))",
    "a missing variable": "os.environ['NOPE']",
    "a variable's name of the wrong type": "os.getenv(1)",
    "a path of the wrong type": "os.path.exists(None)",
    "a test with no path": "pathlib.Path('f').is_file(1, 2)",
    "a missing file": "open('nope')",
    "a missing module": "import nope",
    "a chained error": "try:\n    os.environ['NOPE']\nexcept KeyError:\n    workers.read('nope')",
    "a child's traceback": "!python -c \"import os; os.environ['NOPE']\"",
    "a warning": "with warnings.catch_warnings(record=True) as seen:\n    warnings.warn('x')\n"
    "seen[0].lineno",
    "a Python debugger on a child": "!printf 'n\\nq\\n' | python -m pdb workers.py | grep -c Pdb",
    "a profiler on a child": "!python -m cProfile workers.py | grep -c 'workers.py'",
    "changing folder": "with tempfile.TemporaryDirectory() as t:\n    back = os.getcwd()\n"
    "    os.chdir(t); open('x', 'w').close(); print(os.listdir()); os.chdir(back)",
    "writing by absolute paths": "os.makedirs(out := HOME + '/out/deep')\n"
    "shutil.copy2(HOME + '/f', out); os.rename(out, out + 'er')\n"
    "print(os.listdir(HOME + '/out'), open(out + 'er/f').read(), os.path.exists(out))\n"
    "!cat {HOME}/out/deeper/f; ls {HOME}/out; chmod 600 {HOME}/out/deeper/f\n"
    "shutil.rmtree(HOME + '/out')",
    "a database": "with sqlite3.connect(HOME + '/t.db') as base:\n"
    "    base.executescript('create table t (x); insert into t values (1)')\n"
    "print(base.execute('select * from t').fetchall()); base.close(); os.remove(HOME + '/t.db')",
    "very many reads": "sum(len(open('f').read()) for _ in range(1200))",
    "a missing file after them": "pathlib.Path('nope').read_text()",
    "a wrong mode after them": "open('f', 'rw')",
    "a folder after them": "open('.')",
    "open as a value after them": "import io, pickle\nclass Reader: opener = io.open\n"
    "Reader().opener('f'), pickle.loads(pickle.dumps(io.open)) is io.open, io.open.__name__",
    "an absolute path after them": "open(HOME + '/new', 'w').write('x')\n"
    "print(open(HOME + '/new').read()); os.remove(HOME + '/new')",
    "a missing file of a library": "os.lstat(os.__file__ + 'x')",
    "stat as a value": "class Looker: look = os.stat\n"
    "print(Looker().look(os.__file__) == os.stat(pathlib.Path(os.__file__)))\n"
    "pickle.loads(pickle.dumps(os.stat)) is os.stat, os.stat in os.supports_follow_symlinks",
    "the garbage collector": "import gc\nheld = []\n"
    "gc.isenabled(), gc.get_threshold(), any(o is globals() for o in gc.get_referrers(held))",
    "the source of a wrapped function": "import inspect\ninspect.getsource(os.path.exists)",
}
DEBUGGERS = {
    "a debugger named in the cell": "!strace -e trace=exit_group true",
    "a debugger that a module starts": "import workers\nworkers.debug()",
}
WORKERS = """\
def read(name):
    return open(name).read()

def debug():
    import subprocess
    return subprocess.getoutput("strace -e trace=exit_group true")
"""


def text_of(outputs):
    parts = [
        output.get("text")
        or "\n".join(output.get("traceback", ()))
        or output["data"].get("text/plain")
        for output in outputs
    ]
    # Only the kernel's own folder for compiled cells differs between two kernels.
    return re.sub(r"\S*ipykernel_\d+\S*", "", ANSI.sub("", "".join(parts))).replace("\r", "")


def both_ways(folder, sources, tags=()):
    """Return the texts of the cells in a plain kernel, and under nbpress."""
    site = Folder(folder).site(settings='[[policy]]\nmatch = "**"\nallow_errors = true\n')
    site.write("nbpress.toml", site.read("nbpress.toml") + "[hardware.gpu]\nrehearse = {}")
    site.write("docs/f", "1")
    site.write("docs/workers.py", WORKERS)
    cells = [code(source.replace("HOME", f"'{site / 'docs'}'"), tags) for source in sources]
    plain = nbformat.from_dict(notebook(*cells))
    site.write("docs/a.ipynb", notebook(*cells))
    where = {"metadata": {"path": site / "docs"}}
    activated = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    NotebookClient(plain, allow_errors=True, resources=where).execute(env=activated)
    (watched,) = results(site)
    assert watched.failure is None
    theirs = [text_of(cell.outputs) for cell in plain.cells]
    return site, theirs, list(map(text_of, watched.outputs))


@pytest.fixture(
    scope="module", params=["a run", pytest.param("a rehearsal", marks=pytest.mark.slow)]
)
def compared(request, tmp_path_factory):
    tags = ["needs-gpu"] if request.param == "a rehearsal" else []
    return both_ways(tmp_path_factory.mktemp("cells"), CELLS.values(), tags)


def without_folders(text):
    """nbpress takes the machine's folders out of what it publishes."""
    return re.sub(r"[^\s\"']*/", "", text)


@pytest.mark.parametrize("name", CELLS)
def test_a_cell_gives_the_same(compared, name):
    _, theirs, ours = compared
    position = list(CELLS).index(name)
    assert without_folders(ours[position]) == without_folders(theirs[position])


def test_the_cells_ran_as_meant_and_the_run_is_cached(compared):
    site, theirs, _ = compared
    shown = dict(zip(CELLS, theirs, strict=True))
    assert (shown["background jobs"], shown["a fast timer"]) == ("0\n", "(0, True)")
    assert shown["forkserver"].endswith("['1', '1']\n")
    assert shown["a database"] == "[(1,)]\n"
    assert [job["reason"] for job in site.status("docs/a.ipynb")["jobs"]] == [""]


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
@pytest.mark.parametrize("name", DEBUGGERS)
def test_a_debugger_can_attach_to_a_child_and_the_run_is_then_not_cached(tmp_path, name):
    site, theirs, ours = both_ways(tmp_path, [DEBUGGERS[name]])
    assert ours == theirs
    assert "exited with 0" in ours[0]
    assert not site.status("docs/a.ipynb")["jobs"][0]["cached"]


# Without a C library, so that it builds wherever gcc does. It exits with 0 if it can open "f".
FOR_32_BITS = """
void _start(void) {
    int opened;
    __asm__ volatile("int $0x80" : "=a"(opened) : "a"(5), "b"("f"), "c"(0));
    __asm__ volatile("int $0x80" : : "a"(1), "b"(opened < 0));
}
"""


@pytest.mark.parametrize("tags", [[], ["needs-gpu"]])
def test_a_32_bit_program_runs_and_is_not_cached(tmp_path, tags):
    source = Folder(tmp_path).write("old.c", FOR_32_BITS)
    build = f"gcc -m32 -static -nostdlib -fno-pic {source} -o old && touch f && ./old"
    if subprocess.run(build, shell=True, cwd=tmp_path, check=False).returncode:
        pytest.skip("This machine cannot build or run one.")
    site, theirs, ours = both_ways(tmp_path / "site", [f"!{tmp_path}/old; echo $?; cat f"], tags)
    assert ours == theirs == ["0\n1"]
    assert not site.status("docs/a.ipynb")["jobs"][0]["cached"]


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="It takes root to make one.")
def test_a_setgid_program_keeps_its_group(tmp_path):
    program = Path(shutil.copy(shutil.which("id"), tmp_path))
    os.chown(program, -1, 4321)
    program.chmod(0o2755)
    _, theirs, ours = both_ways(tmp_path / "site", [f"!{program} -g"])
    assert ours == theirs
