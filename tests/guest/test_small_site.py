"""One small site with each renderer. CI also runs this on the oldest versions that we allow."""

import pytest

from support import code, notebook, words
from support.hardware import GPU_SETTINGS

SETTINGS = f"{GPU_SETTINGS}\n[mount]\nexamples = 'examples'\n"
TEXT_NOTEBOOK = """\
---
jupytext:
  text_representation: {format_name: myst}
---

# Text

```{code-cell}
print(5 * 5)
```
"""


@pytest.mark.slow
@pytest.mark.parametrize("renderer", ["nbsphinx", "myst-nb"])
def test_it_builds_and_builds_again_from_the_cache(folder, renderer):
    site = folder.site(settings=f'renderer = "{renderer}"\n{SETTINGS}')
    cells = code("6 * 7"), code("print('on the card')", ["needs-gpu"])
    site.write("examples/a.ipynb", notebook("# A\n\n## Part\n\n$x^2$ [`text`](../text.md)", *cells))
    site.edit("examples/a.ipynb", "../text.md", "../docs/text.md")
    site.write("docs/text.md", TEXT_NOTEBOOK)
    site.write(
        "docs/page.md", "# Page\n\n[a](../examples/a.ipynb#Part)\n\n```{nbpress-status}\n```"
    )
    site.call("record", "examples", "--stand-in")
    site.commit()
    site.build()

    body = site.body("examples/a")
    assert "42" in words(body)
    assert "standing in for a GPU" in words(body)
    assert body.select_one(".math")
    assert body.select_one("a:has(code)")["href"] == "../text.html"
    assert "25" in words(site.body("text"))
    assert site.body("page").select_one("p a")["href"] == "examples/a.html#Part"
    assert len(site.body("page").select("tbody tr")) == 2
    assert "running" not in site.build(builder="latex").stdout
