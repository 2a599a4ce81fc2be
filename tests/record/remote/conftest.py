import pytest

from support.machines import Machine, write_cells, write_tracked


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path / "machine")


@pytest.fixture
def project(site):
    """Its notebook imports a module that is added, not committed. Nothing is rehearsed."""
    site.commit()
    write_tracked(site, "docs/helper.py", "ANSWER = 42\n")
    write_cells(site, "import os, helper\nprint(helper.ANSWER, os.environ['WHERE'])")
    return site
