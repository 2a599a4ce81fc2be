import pytest

import warm_start
from nbpress._cli import main
from nbpress._commands.init import ask_sphinx
from nbpress._project.project import Project


@pytest.fixture
def init(folder, monkeypatch, capsys):
    """Run the command in this process, and check that it changes nothing without --write.

    With `twice`, also check that doing it again finds nothing to change.
    """
    monkeypatch.delenv("NBPRESS_RENDERER", raising=False)
    if warm_start.IS_AVAILABLE:

        def start_warm(command, cwd, env):
            return warm_start.run(command, cwd=cwd, env=env, timeout=300)

        monkeypatch.setattr(ask_sphinx, "_run", start_warm)

    def contents():
        return {path: path.read_bytes() for path in folder.root.rglob("*") if path.is_file()}

    def run(*flags, cwd=".", expect=0, twice=False):
        monkeypatch.chdir(folder / cwd)
        before = contents()
        status = main(["init", *flags])
        printed = "".join(capsys.readouterr())
        assert status == expect, printed
        if "--write" not in flags or "othing was changed" in printed:
            assert contents() == before
        if twice:
            before = contents()
            assert main(["init", *flags]) == 0
            assert "nothing to change" in capsys.readouterr().out
            assert contents() == before
        return printed

    return run


@pytest.fixture
def policies(folder):
    """Return the entry in force for each page."""
    return lambda: {source.docname: source.policy for source in Project.find(folder.root).sources}
