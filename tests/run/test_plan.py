import pytest

from nbpress._page.survey import survey
from nbpress._project.project import Project
from nbpress._run.code import imported_libraries, meaning
from support import code, notebook
from support.hardware import GPU_SETTINGS

RECORDED = '[[policy]]\nmatch = "docs/a.*"\nmode = "recorded"\n'


def outline(folder, markers, policy=""):
    """Return each segment as (label, run in the build, recorded, rehearsed) cell numbers."""
    cells = [
        code("".join(f"# nbpress: {m}\n" for m in marker.split(",") if m) + "x")
        for marker in markers
    ]
    folder.site(settings=GPU_SETTINGS + policy).write("docs/a.ipynb", notebook(*cells))
    project = Project.find(folder.root)
    found = survey(project.sources[0], project)
    if not found.plan:
        return str(found.faults[0])
    return [
        (s.label, *([step.number for step in steps] for steps in (s.live, s.recorded, s.rehearsal)))
        for s in found.plan.segments
    ]


@pytest.mark.parametrize(
    ("markers", "policy", "segments"),
    [
        (["", "skip", ""], "", [("cpu", [1, 3], [], [])]),
        (["", "needs gpu", ""], "", [("gpu", [1], [2, 3], [1, 2, 3])]),
        (["", "needs gpu only", ""], "", [("gpu", [1, 3], [2], [1, 2])]),
        (["needs gpu,skip", ""], "", [("gpu", [], [2], [2])]),
        (["", "needs tpu"], "", [("tpu", [1], [2], [])]),
        (["needs gpu", "no-rehearse", ""], "", [("gpu", [], [1, 2, 3], [1])]),
        (["", "needs gpu,no-rehearse"], "", [("gpu", [1], [2], [])]),
        (
            ["", "switch gpu", "switch cpu", "switch gpu"],
            "",
            [
                ("cpu", [1], [], []),
                ("gpu", [], [2], [2]),
                ("cpu", [3], [], []),
                ("gpu-2", [], [4], [4]),
            ],
        ),
        (["", ""], RECORDED, [("cpu", [], [1, 2], [])]),
        (["", ""], RECORDED + 'needs = "gpu"\nrehearse = false', [("gpu", [], [1, 2], [])]),
        (["", "needs tpu"], RECORDED + 'needs = "gpu"', [("tpu", [], [1, 2], [])]),
        (
            ["", "switch cpu"],
            RECORDED + 'needs = "gpu"',
            [("gpu", [], [1], [1]), ("cpu", [], [2], [])],
        ),
        (["needs gpu", "needs tpu"], RECORDED.replace("recorded", "saved"), []),
        (["needs gpu"], RECORDED.replace("recorded", "none"), []),
    ],
)
def test_segments(folder, markers, policy, segments):
    assert outline(folder, markers, policy) == segments


def test_one_kernel_cannot_have_two_kinds_of_hardware(folder):
    assert "cell 2" in (message := outline(folder, ["needs gpu", "needs tpu"]))
    assert "switch tpu" in message


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("f(a,b)", "# why\nf(\n  a,\n  b,\n)  # note\n", True),
        ("x = 'a'", 'x = "a"', True),
        ("plot();", "plot() ;  # quiet", True),
        ("# only a comment", "", True),
        ("%time f()  \n", "%time f()", True),
        ("plot()", "plot();", False),
        ("x = 1", "x = 1.0", False),
        ("x = 'a  b'", "x = 'a b'", False),
        ("%time f()", "%time g()", False),
    ],
)
def test_same_code(first, second, is_same):
    assert (meaning(first) == meaning(second)) == is_same


def test_imported_libraries():
    sources = [
        "import os, numpy as np, jax.numpy as jnp",
        "if x:\n    from flax.linen import Dense",
    ]
    assert imported_libraries(sources) == ["flax", "jax", "jaxlib", "numpy"]
