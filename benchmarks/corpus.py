"""Notebooks to measure on: generated ones, or a copy of a folder."""

from __future__ import annotations

import base64
import io
import random
import shutil
from pathlib import Path

import jupytext
import nbformat
from matplotlib.figure import Figure
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

_WORDS = ["array", "batch", "compile", "device", "gradient", "kernel", "loss", "model", "trace"]
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_SETUP = "import matplotlib.pyplot as plt\nimport numpy as np\n\nrng = np.random.default_rng({n})"
_COMPUTE = """\
def walk_{n}(steps):
    position = 0.0
    for kick in rng.normal(size=steps).tolist():
        position = 0.99 * position + kick
    return position


print(round(walk_{n}({steps}), 3))"""
_TRAINER = """\
import random

model, clock = random.Random(int(open("seed.txt").read())), random.Random()
line = "step {{:8d}}: loss {{:.4f}}, accuracy {{:.4f}}, took {{:.5f}} s"
steps = range({lines})
print("\\n".join(line.format(n, model.random(), model.random(), clock.random()) for n in steps))"""
_PLOT = "plt.plot(rng.normal(size=200).cumsum());"


def generate(folder: Path, notebooks: int, sections: int, steps: int = 1000) -> None:
    """Write Jupytext pairs with saved outputs. `steps` sets how long a code cell computes."""
    rng, image = random.Random(0), _png()
    folder.mkdir(parents=True)
    for number in range(notebooks):
        cells = [new_markdown_cell(f"# Lesson {number}"), new_code_cell(_SETUP.format(n=number))]
        for n in range(sections):
            printed = new_output("stream", text="1.234\n")
            cells += [
                new_markdown_cell(_prose(rng, n, f"lesson{rng.randrange(notebooks)}.ipynb")),
                new_code_cell(_COMPUTE.format(n=n, steps=steps), outputs=[printed]),
            ]
            if n % 8 == 1:
                shown = new_output("display_data", {"image/png": image, "text/plain": "<Figure>"})
                cells.append(new_code_cell(_PLOT, outputs=[shown]))
        metadata = {
            "kernelspec": _KERNEL,
            "language_info": {"name": "python", "pygments_lexer": "ipython3"},
            "jupytext": {"formats": "ipynb,md:myst"},
        }
        notebook = new_notebook(cells=cells, metadata=metadata)
        nbformat.write(notebook, folder / f"lesson{number}.ipynb")
        jupytext.write(notebook, folder / f"lesson{number}.md", fmt="md:myst")


def generate_log(folder: Path, megabytes: int) -> None:
    """Write a notebook whose one output is a training log of this size."""
    line = "step {:8d}: loss 0.1234, accuracy 0.9876, learning rate 0.001\n"
    log = "".join(map(line.format, range(megabytes * 1_000_000 // len(line.format(0)))))
    cells = [
        new_markdown_cell("# Training"),
        new_code_cell("train()", outputs=[new_output("stream", text=log)]),
    ]
    folder.mkdir(parents=True)
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": _KERNEL}), folder / "a.ipynb")


def generate_trainer(folder: Path, megabytes: int) -> None:
    """Write a notebook that prints a log of this size, with timings, seeded by seed.txt."""
    code = _TRAINER.format(lines=megabytes * 1_000_000 // 60)
    cells = [new_markdown_cell("# Training"), new_code_cell(code)]
    folder.mkdir(parents=True)
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": _KERNEL}), folder / "a.ipynb")
    (folder / "seed.txt").write_text("1")


def copy(source: Path, folder: Path) -> None:
    """Take the .ipynb files with their twins, images and data, and no other pages."""

    def unwanted(parent: str, names: list[str]) -> list[str]:
        pages = [name for name in names if Path(name).suffix in (".md", ".rst", ".py")]
        lone = [name for name in pages if f"{Path(name).stem}.ipynb" not in names]
        return lone + [name for name in names if name.startswith((".", "_build"))]

    shutil.copytree(source, folder, ignore=unwanted)


def _prose(rng: random.Random, section: int, sibling: str) -> str:
    def sentence() -> str:
        return " ".join(rng.choices(_WORDS, k=rng.randint(8, 16))).capitalize()

    extras = [
        f"- {sentence()}\n- **{rng.choice(_WORDS)}**: {sentence()}",
        "$$\n\\nabla f(x) = \\sum_i w_i x_i\n$$",
        f"See [`{rng.choice(_WORDS)}`](https://example.org/{section}) and [more]({sibling}).",
        f"| Name | Meaning |\n|---|---|\n| `x` | {sentence()} |",
    ]
    heading = f"## Part {section}\n\n" if section % 3 == 0 else ""
    return f"{heading}{sentence()} `code`, $x^2$. {sentence()}.\n\n{rng.choice(extras)}"


def _png() -> str:
    figure, buffer = Figure(), io.BytesIO()
    figure.subplots().plot([n * n % 17 for n in range(100)])
    figure.savefig(buffer, format="png")
    return base64.b64encode(buffer.getvalue()).decode()
