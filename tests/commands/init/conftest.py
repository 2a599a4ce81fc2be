import pytest

from nbpress._cli import main
from nbpress._project.project import Project


@pytest.fixture
def init(folder, monkeypatch, capsys):
    """Run the command in this process, and check that doing it again changes nothing."""
    monkeypatch.delenv("NBPRESS_RENDERER", raising=False)

    def contents():
        return {path: path.read_bytes() for path in folder.root.rglob("*") if path.is_file()}

    def run(*flags, cwd=".", expect=0):
        monkeypatch.chdir(folder / cwd)
        before = contents()
        assert main(["init", *flags]) == expect
        printed = "".join(capsys.readouterr())
        if "--write" in flags and not expect:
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
