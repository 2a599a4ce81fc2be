import base64
import posixpath
import re
from urllib.parse import unquote

import pytest

from support import Folder, words

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


class Site(Folder):
    """A project whose notebooks are not run, so that a build costs only its rendering."""

    def __init__(self, root, renderer):
        super().__init__(root)
        self.renderer = renderer

    def configure(self, conf="", settings=""):
        policy = '[[policy]]\nmatch = "**"\nmode = "saved"\n'
        self.site(conf, f'renderer = "{self.renderer}"\n{settings}\n{policy}')

    def picture(self, mark):
        """Return a PNG that `images` can tell from the others."""
        return PIXEL + mark.encode()

    def content(self, docname):
        body = self.body(docname)
        for addition in body.select(".nbpress-toolbar, .nbpress-provenance"):
            addition.extract()
        return body

    def links(self, docname):
        """Return each link's text and where it really leads."""
        anchors = self.content(docname).select("a[href]:not(.footnote-reference)")
        return [(words(a), self.landing(docname, a["href"])) for a in anchors]

    def landing(self, docname, href):
        """Return an address, a file of the site, a page, or "page > heading"."""
        if re.match(r"\w+:", href):
            return href
        path, _, fragment = href.partition("#")
        name = self._resolve(docname, path) if path else f"{docname}.html"
        if not (self / f"_build/html/{name}").is_file():
            return f"missing {name}"
        if not name.endswith(".html") or not fragment:
            return name.removesuffix(".html")
        page = self.body(name.removesuffix(".html"))
        target = page.find(id=fragment) or page.find(id=unquote(fragment))
        if target is None:
            return f"missing {name}#{fragment}"
        section = target if target.name == "section" else target.find_parent("section")
        return f"{name.removesuffix('.html')} > {words(section.find(re.compile('^h[1-6]$')))}"

    def images(self, docname):
        """Return the `<img>` tags by the mark of their picture."""
        found = {}
        for image in self.content(docname).select("img"):
            if image["src"].startswith("data:"):
                data = base64.b64decode(image["src"].partition(",")[2])
            else:
                data = (self / "_build/html" / self._resolve(docname, image["src"])).read_bytes()
            found[data.removeprefix(PIXEL).decode()] = image
        return found

    def _resolve(self, docname, path):
        return posixpath.normpath(posixpath.join(posixpath.dirname(docname), unquote(path)))


@pytest.fixture(scope="module", params=["nbsphinx", "myst-nb"])
def blank(request, tmp_path_factory):
    return Site(tmp_path_factory.mktemp("page") / "project", request.param)
