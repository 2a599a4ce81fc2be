"""A rehearsal gives what a plain kernel gives in a twin project, and leaves the real one alone."""

import json
import os
import platform
import shutil
import sqlite3
import stat
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from support import Folder, code, notebook

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The cells use Linux's shell.")

GIT = "git -c user.name=A -c user.email=a@example.org"
CELLS = {
    "imports": "import concurrent.futures, ctypes, h5py, hashlib, os, shutil, socket, sqlite3\n"
    "import tarfile, tempfile\nfrom pathlib import Path\ndata = Path('../data')",
    "find": "!find ../data -type f | wc -l; find .. -path ../.git -prune -o -type l -print | sort",
    "rglob": "files = [p for p in data.rglob('*') if p.is_file() and not p.is_symlink()]\n"
    "len(files), sum(p.stat().st_size for p in files)",
    "du": "!du -sk ../data/large.bin ../data/deep; du -sk --apparent-size ../data/deep",
    "grep": "!grep -r 'row 12[0-9][0-9]' ../data/many | wc -l",
    "modes and times": "!stat -c '%n %F %a %Y' ../data/large.bin ../data/deep ../run.sh",
    "tarfile": "with tarfile.open(os.devnull, 'w') as tar:\n    tar.add(data)\n"
    "sorted({member.type for member in tar.members}), len(tar.members)",
    "resolve": "{p.resolve().relative_to(data.resolve()).parts[0] for p in files} == "
    "set(os.listdir(data)) - {'latest'}",
    "a link": "os.readlink(data / 'latest'), len((data / 'latest').read_bytes())",
    "a script": "!../run.sh",
    "a copy of a folder": "with tempfile.TemporaryDirectory() as t:\n    !cp -R ../data {t}/work\n"
    "    for file in Path(t).rglob('*.bin'):\n        file.write_text('xx')\n"
    "os.path.getsize(data / 'large.bin')",
    "threads that append": "def append(file):\n    with open(file, 'a') as f:\n"
    "        f.write('!')\nmany = sorted((data / 'many').iterdir())\n"
    "with concurrent.futures.ThreadPoolExecutor(8) as pool:\n    list(pool.map(append, many))\n"
    "hashlib.md5(b''.join(file.read_bytes() for file in many)).hexdigest()",
    "native code that overwrites": "with h5py.File(data / 'big.h5', 'w') as f:\n"
    "    f['x'] = [1, 2]\nos.path.getsize(data / 'big.h5') < 10_000",
    "a database": "with sqlite3.connect(data / 't.db') as base:\n"
    "    base.execute('insert into t values (2)')\nbase.execute('select * from t').fetchall()",
    "a write through a link": "_ = (data / 'latest').write_text('short')\n"
    "(data / 'large.bin').read_text()",
    "a write through an absolute link": "!echo new > ../absolute; cat ../notes.txt",
    "attributes": "os.lchown(data / 'deep/a/b.txt', -1, os.getgid())\n"
    "os.utime('../run.sh', (1, 1))\n"
    "os.chmod(data / 'deep/a/b.txt', 0o600); os.truncate(data / 'deep/a/b.txt', 2)\n"
    "!stat -c '%a %s' ../data/deep/a/b.txt; stat -c %Y ../run.sh",
    "a hard link": "!ln ../data/deep/c.txt hard; echo more >> hard; cat ../data/deep/c.txt",
    "a socket and a pipe": "with socket.socket(socket.AF_UNIX) as server:\n"
    "    server.bind('../data/socket')\nos.mkfifo(data / 'pipe')\n"
    "(data / 'socket').is_socket(), (data / 'pipe').is_fifo()",
    "an exchange": "ctypes.CDLL(None).renameat2(-100, b'../one', -100, b'../two', 2)\n"
    "!cat ../one ../two",
    "rmtree": "shutil.rmtree('example/_build'); shutil.rmtree('../node_modules')\n"
    "os.listdir('example'), os.path.exists('../node_modules')",
    "a moved folder": "!mv ../moved ../away; cat ../away/x/y.txt; ls ../moved 2>/dev/null",
    "git's view": "!git --no-pager log --format=%s; git diff --cached --name-only | cat",
    "git's changes": "!git reset -q --hard && git checkout -qb x && git config user.name Demo\n"
    f"!echo 1 > ../one; {GIT} commit -qam More; git gc -q --prune=now; git clean -qfdx ..\n"
    "!git --no-pager log --format=%s%d --no-color; cat ../staged.txt; ls ../data 2>/dev/null",
}
# Without tracing, such a path could not be led into the copy.
BY_ABSOLUTE_PATHS = {
    "attributes by their absolute path": "file = ROOT + '/data/deep/d.txt'\n"
    "os.lchown(file, os.getuid() or 1, -1); os.chmod(file, 0o400)\n"
    "oct(os.stat('../data/deep/d.txt').st_mode)",
    "a socket by its absolute path": "server = socket.socket(socket.AF_UNIX)\n"
    "server.bind(ROOT + '/s'); server.listen()\n"
    "socket.socket(socket.AF_UNIX).connect(ROOT + '/s'); Path('../s').is_socket()",
    "a change through /proc": "opened = os.open(ROOT + '/data/deep/e.txt', os.O_PATH)\n"
    "os.chmod(f'/proc/self/fd/{opened}', 0o400); oct(os.stat('../data/deep/e.txt').st_mode)",
    "a shell": "!cd {ROOT}/data/deep && echo more >> f.txt && cat ../../data/deep/f.txt",
}
# It answers as gVisor does, and then becomes the command.
REFUSE_SECCOMP = """
import ctypes, os, struct, sys
code = [(0x20, 0, 0, 0), (0x15, 0, 1, 317), (6, 0, 0, 0x50000 | 22), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in code))
libc, word = ctypes.CDLL(None), ctypes.c_ulong
assert libc.prctl(38, word(1), word(0), word(0), word(0)) == 0
assert libc.prctl(22, word(2), struct.pack("HP", 4, ctypes.addressof(code))) == 0
os.execv(sys.executable, [sys.executable, "-m", "nbpress", *sys.argv[1:]])
"""


def make_project(folder, sources):
    site = Folder(folder).site(settings='[[policy]]\nmatch = "**"\nmode = "saved"\n')
    site.write(".gitignore", "data/\n_build/\nnode_modules/\n")
    for name in ("notes.txt", "staged.txt", "one", "two", "moved/x/y.txt", "node_modules/a/b.js"):
        site.write(name, f"{name}\n")
    for name in ("a/b", "c", "d", "e", "f"):
        site.write(f"data/deep/{name}.txt", f"{name}\n")
    for number in range(1300):
        site.write(f"data/many/{number}.txt", f"row {number}\n")
    for name in ("large.bin", "big.h5"):
        site.write(f"data/{name}", b"x" * 9_000_000)
    site.write("docs/example/_build/page.html", "")
    site.write("run.sh", "#!/bin/sh\necho $0").chmod(0o755)
    (site / "data/latest").symlink_to("large.bin")
    (site / "absolute").symlink_to(site / "notes.txt")
    with sqlite3.connect(site / "data/t.db") as base:
        base.executescript("create table t (x); insert into t values (1)")
    base.close()
    cells = [code(source.replace("ROOT", f"'{site.root}'")) for source in sources]
    site.write("docs/a.ipynb", notebook(*cells))
    site.commit()
    site.write("staged.txt", "staged work")
    site.git("add", "staged.txt")
    for name in ("data/large.bin", "data/deep", "run.sh"):
        os.utime(site / name, (1e9, 1e9))
    return site


def everything(site):
    """All about each file that a change could show in."""
    found = {}
    for path in site.root.rglob("*"):
        if ".nbpress-cache" not in path.parts and path.name != "a.ipynb":
            status = path.lstat()
            found[path] = [status.st_mode, status.st_uid]
            if stat.S_ISREG(status.st_mode):
                found[path].append(path.read_bytes())
            # Git marks an object that it borrows as in use, by touching it.
            if stat.S_ISREG(status.st_mode) and "objects" not in path.parts:
                found[path] += [status.st_mtime_ns, status.st_ctime_ns]
    return found


def texts(cells):
    def text(output):
        assert output["output_type"] != "error", output
        return "".join(output.get("text") or output["data"]["text/plain"]).replace("\r", "")

    return ["".join(map(text, cell["outputs"])) for cell in cells]


def in_order(way):
    """The last cell clears the project, so it stays last."""
    *first, last = CELLS.items()
    return dict([*first, *(BY_ABSOLUTE_PATHS.items() if way == "traced" else ()), last])


@pytest.fixture(
    scope="module", params=["traced", "untraced", pytest.param("refused", marks=pytest.mark.slow)]
)
def compared(request, tmp_path_factory):
    way, folder = request.param, tmp_path_factory.mktemp("t")
    if way == "refused" and platform.machine() != "x86_64":
        pytest.skip("The filter has x86-64's numbers.")
    cells = in_order(way)
    twin, real = (make_project(folder / name, cells.values()) for name in ("twin", "real"))
    plain = nbformat.read(twin / "docs/a.ipynb", 4)
    activated = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    NotebookClient(plain, resources={"metadata": {"path": twin / "docs"}}).execute(env=activated)

    before = everything(real)
    arguments = "run", "--save", "docs/a.ipynb"
    # As in a git hook.
    env = {"GIT_INDEX_FILE": str(real / ".git/index"), "GIT_DIR": str(real / ".git")}
    if way == "refused":
        real.run(sys.executable, "-c", REFUSE_SECCOMP, *arguments, **env)
    else:
        real.call(*arguments, NBPRESS_TRACE=str(int(way != "untraced")), **env)
    ours = texts(json.loads(real.read("docs/a.ipynb"))["cells"])
    theirs = texts(plain.cells)
    yield dict(zip(cells, ours, strict=True)), dict(zip(cells, theirs, strict=True)), before, real
    shutil.rmtree(folder)


def test_each_cell_gives_the_same(compared):
    ours, theirs, _, _ = compared
    assert ours == theirs
    assert theirs["a copy of a folder"] == "9000000"
    assert theirs["find"].startswith("1308\n")
    assert theirs["an exchange"] == "two\none\n"
    assert theirs["git's changes"].startswith("More (HEAD -> x)\n")


def test_the_real_project_is_as_it_was(compared):
    _, _, before, real = compared
    after = everything(real)
    assert [path for path in before | after if before.get(path) != after.get(path)] == []
