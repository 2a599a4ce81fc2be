import shutil

import pytest

from support import Folder, code, notebook
from support.hardware import GPU_SETTINGS, mock_gpus

IMAGE = "display({'image/svg+xml': f'<svg width=\"9\" height=\"9\"><!--{size}--></svg>'}, raw=True)"


@pytest.fixture(scope="session")
def _recorded(tmp_path_factory):
    policy = '[[policy]]\nmatch = "docs/a.*"\nwatch = ["src/**"]\nreason = "Needs a card."\n'
    site = Folder(tmp_path_factory.mktemp("recorded")).site(settings=GPU_SETTINGS + policy)
    site.write("src/lib.py", "A = 1\n")
    cells = [
        "# Title",
        code("first_half = 1"),
        code("# nbpress: switch cpu\nimport os, tqdm\nsize = 2"),
        code("%pip install nothing-at-all --no-index", ["skip-execution"]),
        code("# nbpress: needs gpu\nprint(size * 21, os.getcwd())"),
        code(IMAGE),
        code("# nbpress: raises\nsize / 0"),
    ]
    site.write("docs/a.ipynb", notebook(*cells))
    site.call("record", "docs/a.ipynb", **mock_gpus(site))
    return site


@pytest.fixture
def recorded(_recorded, tmp_path):
    """A project with a measured recording, made on a mock GPU."""
    return Folder(shutil.copytree(_recorded.root, tmp_path / "project"))
