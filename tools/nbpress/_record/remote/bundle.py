"""What is sent to another machine: the agent, the manifest of its jobs, and the project."""

from __future__ import annotations

import base64
import dataclasses
import gzip
import inspect
import io
import itertools
import json
import re
import tarfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nbpress import _agent as agent
from nbpress._agent.remote import arrival, events, relay
from nbpress._agent.remote.project import SETUP_SECONDS, Manifest
from nbpress._base import limits
from nbpress._base.errors import counted
from nbpress._base.files import Json, dump_json, relative
from nbpress._notebook.model import Cell, to_json
from nbpress._project.schema import Hardware
from nbpress._record.recordable import Recordable
from nbpress._record.remote.credentials import token_values
from nbpress._record.remote.project_files import Tree, import_folders, travelling_tree
from nbpress._record.remote.untracked import check_imports_travel, describe_untracked
from nbpress._run.code import imported_libraries
from nbpress._run.job import Job
from nbpress._run.order import prerequisites
from nbpress._run.step import Step
from nbpress._run.workspace import agent_request

OLDEST_PYTHON = (3, 10)
LARGE_BYTES = 10 * limits.MEGABYTE
"""From this size on, an upload gets a progress bar, and a folder a hint to leave it behind."""
BOOT = ("-I", "-m", "code", "-q")
"""Makes Python run its standard input line by line. These words need no quoting in any shell."""

# This must parse on any Python 3, to report one that is too old. It always exits, since the prompt
# would otherwise run the following lines, which are archives, as code.
_START_HOST = f"""
import json, os, sys, traceback
try:
    print("\\n{events.NOTE}" + json.dumps(dict(kind="hello", python=sys.version_info[:3])))
    sys.stdout.flush()
    if sys.version_info >= {OLDEST_PYTHON}:
        exec({{arrival!r}})
        folder, host = arrive(sys.stdin.readline(), "remote.host")
        host.main(folder)
except Exception:
    traceback.print_exc()
    sys.stderr.flush()
finally:
    os._exit(1)
"""
_LINE_LENGTH = 64 * 1024
_SPARE_SECONDS = 600
_INSTALL = re.compile(r"^\s*(!|%(pip|conda|uv|cd|env)\b|%%(bash|sh)\b|pip install\b)", re.M)
KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}
_LINES_PER_CELL = 8  # Half a megabyte: servers and proxies limit the size of a message.


@dataclass(frozen=True)
class RemoteJob:
    """One recording to be made on another machine."""

    recordable: Recordable
    job: Job
    installs: bool
    """Whether to run the `skip` cells that install packages, also those of earlier segments."""

    @property
    def steps(self) -> list[Step]:
        """The cells to run there: the job's own, and any install cells above its last."""
        last = self.job.steps[-1].number
        installs = []
        if self.installs:
            for step in self.recordable.plan.steps:
                if step.skip and step.number < last and _INSTALL.search(step.code):
                    installs.append(step)
        return sorted([*installs, *self.job.steps], key=lambda step: step.number)


@dataclass(frozen=True)
class Bundle:
    agent: str
    project: str
    """Both are compressed archives, in base64."""
    tree: Tree
    python: str
    seconds: int
    """The longest that the run can take: the sum of all timeouts."""

    @property
    def first_python(self) -> str:
        """The interpreter that runs the host. A `python` in the project exists only after setup."""
        is_in_project = "/" in self.python and not self.python.startswith(("/", "~"))
        return "python3" if is_in_project else self.python

    @property
    def size(self) -> int:
        return len(self.agent) + len(self.project)

    def payload(self) -> Iterator[str]:
        """Yield the lines for the standard input of a Python that was started with `BOOT`."""
        program = _START_HOST.format(arrival=inspect.getsource(arrival))
        yield f"exec({program!a})\n{self.agent}\n"
        for start in range(0, len(self.project), _LINE_LENGTH):
            yield self.project[start : start + _LINE_LENGTH] + "\n"
        yield events.END_OF_PROJECT + "\n"


def make_bundle(
    remote_jobs: Sequence[RemoteJob], say: Callable[[str], None], warn: Callable[[str], None]
) -> Bundle:
    """Pack the jobs, which must share one project, one `python` and one `setup`."""
    jobs = [each.job for each in remote_jobs]
    project, hardware = remote_jobs[0].recordable.project, jobs[0].hardware
    waits_for = prerequisites(project)
    described = [_describe(each, waits_for[each.job.notebook]) for each in remote_jobs]
    tree = travelling_tree([each.recordable for each in remote_jobs])
    for job in jobs:
        check_imports_travel(job, tree)
    imported = import_folders(tree, imported_libraries(job.code for job in jobs))
    needed = [job.notebook for job in jobs]
    for entry in described:
        needed += entry["watched"]
    for folder, names in imported.items():
        needed += [f"{folder}/{name}" for name in names]
    _announce_size(tree, needed, say)
    for line in describe_untracked(tree):
        say(line)
    packed = _pack(_project_members(tree, warn))
    manifest = Manifest(
        top="project",
        root=relative(tree.root, tree.top),
        files=[relative(path, tree.root) for path in tree.files],
        import_folders=imported,
        python=hardware.python,
        setup=list(hardware.setup),
        jobs=described,
    )
    seconds = sum(each.job.timeout * len(each.steps) + _SPARE_SECONDS for each in remote_jobs)
    if hardware.setup:
        seconds += SETUP_SECONDS
    return Bundle(_pack(_agent_members(manifest)), packed, tree, hardware.python, int(seconds))


def _announce_size(tree: Tree, needed: list[str], say: Callable[[str], None]) -> None:
    """Say how much is sent, and what could stay behind. Refuse a project over the limit."""
    size = tree.size
    if size > limits.PROJECT_BYTES:
        tree.refuse_for_size(
            f"the project's {size // limits.MEGABYTE} MB are over the limit of "
            f"{limits.PROJECT_BYTES // limits.MEGABYTE} MB for another machine"
        )
    say(f"packing {counted(len(tree.files), 'file')}, {_megabytes(size)}")
    pattern, part = tree.largest_part(needed) or ("", 0)
    if part > LARGE_BYTES:
        setting = f"leave_behind = {json.dumps([pattern], ensure_ascii=False)}"
        say(f"if no notebook needs it, {setting} saves {_megabytes(part)}")


def _megabytes(size: int) -> str:
    return f"{max(size / limits.MEGABYTE, 0.1):.1f} MB"


def _describe(remote_job: RemoteJob, after: set[str]) -> Json:
    """Return a job as the manifest lists it. `after` names the notebooks that must run first."""
    job, cells = remote_job.job, remote_job.recordable.plan.notebook.cells
    prose = "\n".join(cell.source for cell in cells if cell.kind != "code")
    return {
        "title": str(job),
        "notebook": job.notebook,
        "folder": job.folder,
        "steps": [
            {"number": step.number, "code": step.code, "may raise": step.allows_error(job.policy)}
            for step in remote_job.steps
        ],
        "env": job.env,
        "platform": job.hardware.platform,
        "timeout": job.timeout,
        "output limit": limits.CELL_OUTPUT_BYTES,
        "language": job.language,
        "kernel": job.kernel_name or job.language,
        "arguments": job.kernel_arguments,
        "request": agent_request(job),
        "watched": sorted(remote_job.recordable.watched),
        "mentioned": sorted({word for word in re.findall(r"[\w.+-]+\w", prose) if "." in word}),
        "after": sorted(after),
        "inherited": job.inherited,
    }


_Member = tuple[tarfile.TarInfo, bytes]


def _project_members(tree: Tree, warn: Callable[[str], None]) -> Iterator[_Member]:
    tokens = [value.encode() for value in token_values()]
    for path in tree.files:
        data, status = path.read_bytes(), path.stat()
        if any(token in data for token in tokens):
            warn(f"{relative(path, tree.root)} holds your token, so it stays here")
            continue
        member = tarfile.TarInfo(f"project/{relative(path, tree.top)}")
        is_executable = status.st_mode & 0o100
        member.mode = 0o755 if is_executable else 0o644
        member.mtime = int(status.st_mtime)
        yield member, data
    for path, target in sorted(tree.links.items()):
        member = tarfile.TarInfo(f"project/{relative(path, tree.top)}")
        member.type, member.linkname = tarfile.SYMTYPE, target
        yield member, b""


def _agent_members(manifest: Manifest) -> Iterator[_Member]:
    folder = Path(agent.__path__[0])
    for path in sorted(folder.rglob("*.py")):
        yield tarfile.TarInfo(f"agent/{relative(path, folder)}"), path.read_bytes()
    yield tarfile.TarInfo("manifest.json"), json.dumps(dataclasses.asdict(manifest)).encode()


def _pack(members: Iterable[_Member]) -> str:
    """Return the members as a .tar.gz archive, in base64."""
    packed = io.BytesIO()
    # Every Python has gzip, while one built without liblzma is common on clusters.
    with (
        gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=6, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w") as archive,
    ):
        for member, data in members:
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return base64.b64encode(packed.getbuffer()).decode()


def start_relay(bundle: Bundle) -> str:
    """Return code that leaves a `Relay` in the variable `relay`."""
    python = "" if bundle.first_python == Hardware().python else bundle.first_python
    return f"{inspect.getsource(relay)}\nrelay = Relay({python!r}, {list(BOOT)!r})\n"


def send_payload(bundle: Bundle) -> Iterator[str]:
    """Yield pieces of code that, run in turn after `start_relay`, send the bundle."""
    lines = bundle.payload()
    while piece := "".join(itertools.islice(lines, _LINES_PER_CELL)):
        yield f"relay.write({piece!r})"


def notebook_of(sources: Iterable[str]) -> bytes:
    """Return a notebook file of these code cells, for a service that runs nothing else."""
    return dump_json(to_json([Cell("code", code) for code in sources], {"kernelspec": KERNELSPEC}))
