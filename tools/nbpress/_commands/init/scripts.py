"""Search a project's Makefiles, scripts and CI files for a word.

Nothing here works out what a script does. A hit only makes `init` more careful.
"""

from __future__ import annotations

import re
from pathlib import Path

from nbpress._base import git, globs
from nbpress._base.files import relative

_SCRIPT_NAME = re.compile(
    r"([Mm]akefile|[Jj]ustfile|make\.py|noxfile\.py|\.(sh|bat|ya?ml|toml|ini|cfg))$"
)
_FAILS_ON_WARNINGS = (
    r"fail_on_warning: *[Tt]rue|--fail-on-warning"
    r"""|(?i:sphinx|\bO\b|\bOPTS\b).*[\s"'=]-[a-zA-Z]*W[aEnqTv]*(?![^\s"'])"""
)


class Scripts:
    def __init__(self, root: Path) -> None:
        names = git.unignored_files(root)
        if not names:
            paths = [*globs.walk(root), *root.glob(".*"), *root.glob(".github/workflows/*")]
            names = [relative(path, root) for path in paths]
        self._texts = {}
        for name in sorted(names):
            if _SCRIPT_NAME.search(name) and (root / name).is_file():
                self._texts[name] = (root / name).read_text("utf-8", "replace")

    def places(self, pattern: str) -> list[str]:
        """Return the lines that match and are no comments, as in "docs/Makefile, line 3"."""
        regex = re.compile(pattern)
        places = []
        for name, text in self._texts.items():
            for command in re.finditer(r"(?:.*\\\n)*.+", text):
                line = command[0].replace("\\\n", " ")
                if regex.search(line) and not line.lstrip().startswith("#"):
                    number = text.count("\n", 0, command.start()) + 1
                    places.append(f"{name}, line {number}")
        return places

    @property
    def is_on_read_the_docs(self) -> bool:
        return any("readthedocs.y" in name for name in self._texts)

    @property
    def may_fail_on_warnings(self) -> bool:
        return bool(self.places(_FAILS_ON_WARNINGS))

    @property
    def may_fill_notebooks(self) -> bool:
        """A script may put outputs into the notebooks just before the build."""
        return bool(self.places(r"--execute\b|\bpapermill "))
