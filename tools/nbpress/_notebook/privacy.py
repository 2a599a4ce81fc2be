"""Keep user names and local paths out of what is committed or published."""

from __future__ import annotations

import functools
import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nbpress._base.files import Json, without_keys

PERSONAL_CELL_KEYS = frozenset({"executionInfo", "execution", "ExecuteTime", "papermill"})
NOISY_CELL_KEYS = frozenset(
    {"id", "outputId", "colab", "colab_type", "trusted", "_uuid", "_cell_guid", "vscode"}
)
PERSONAL_COLAB_KEYS = frozenset({"authorship_tag", "provenance", "last_runtime", "mount_file_id"})

# A path starts after a delimiter or a colour code, never in the middle of a URL or word.
_START = r"(?=[/~\\]|[A-Za-z]:)(?:(?<![\w/.~:%-])|(?<=\dm)|(?<=file://))"
_NAME = r"[^\s/\\\"'<>:,;()\x1b]+"
_SEPARATOR = r"(?:/|\\{1,2})"
_WINDOWS_HOME = rf"[A-Za-z]:{_SEPARATOR}Users{_SEPARATOR}(?:[\w. -]+(?={_SEPARATOR})|{_NAME})"
_ANY_FOLDER = rf"(?:{_WINDOWS_HOME}|[A-Za-z]:|~)?(?:{_SEPARATOR}{_NAME}){{0,30}}?"
_TEMPORARY = (
    rf"(?:/private)?/var/folders/{_NAME}/{_NAME}/T|(?:/var)?/tmp"
    rf"|{_WINDOWS_HOME}{_SEPARATOR}AppData{_SEPARATOR}Local{_SEPARATOR}Temp"
)
_NEXT_FOLDER = re.compile(_SEPARATOR + _NAME)
_END = r"(?![\w-])"
_PATH_REST = re.compile(r"[^\s\"'<>:,;()\x1b]{0,1000}")
_LOGIN = re.compile(r"/(?:home|Users)/[A-Za-z_][\w.-]*")
# What follows a real home folder: a hidden or standard folder, or a file of code.
_ONLY_ON_DISK = re.compile(
    r"/(?:\.\w|(?:Desktop|Documents|Downloads|Library|\w*conda\d?|\w*forge\d?)(?:/|$))"
    r"|.*\.(?:py[cx]?|ipynb|so)$"
)
_WEB_OR_XML = re.compile(r"(?:\.html?|\.php|\.aspx?|/\d+/?)$|[?#\[{]")
_BEFORE_AN_ADDRESS = re.compile(
    r"""(?:\b(?:href|src|action)\s*=\s*\\?["']?|\]\(|\b(?:GET|POST|PUT|PATCH|DELETE|HEAD) )$"""
)


class Scrubber:
    """Rewrites the paths of a machine, in the text of outputs, to neutral ones."""

    def __init__(self, root: Path, code: Iterable[str] = (), is_local: bool = False) -> None:
        """A path that the `code` spells out is public already, and stays.

        `is_local` says that the outputs were made on this machine, whose disk can then be asked.
        """
        self._root, self._is_local = root, is_local
        self._known_users: set[str] = set()
        self._code = "\n".join(code)
        temporary = f"(?:{_TEMPORARY}|{_any_spelling(tempfile.gettempdir())})"
        home = rf"/home/{_NAME}|/Users/{_NAME}|/root|{_WINDOWS_HOME}"
        if len(Path.home().parts) > 1:
            home = f"{_any_spelling(Path.home())}|{home}"
        project = _any_spelling(root)
        # In order: an environment may lie in the project, and the project in a home folder.
        rules = [
            (rf"{_ANY_FOLDER}{_SEPARATOR}(?:site|dist)-packages{_SEPARATOR}", ".../"),
            (rf"{_ANY_FOLDER}/lib/python3\.\d+t?/", ".../"),
            (rf"{_ANY_FOLDER}{_SEPARATOR}ipykernel_\d+{_SEPARATOR}\d+\.py", "[cell]"),
            (r"/tmp/ipython-input-[\d-]+\.py", "[cell]"),
            (rf"{project}{_SEPARATOR}", ""),
            (rf"{project}{_END}", "."),
            (rf"{temporary}{_SEPARATOR}(?:tmp|pytest-of-){_NAME}", "[tmp]"),
            (rf"{temporary}(?={_SEPARATOR})", "[tmp]"),
            (rf"(?:{home}){_END}", "~"),
        ]
        self._rules = [(re.compile(_START + pattern), neutral) for pattern, neutral in rules]
        # IPython shortens paths in tracebacks, so the project may be spelt from "~".
        if root.is_relative_to(Path.home()) and root != Path.home():
            short = _any_spelling(f"{'~' / root.relative_to(Path.home())}{os.sep}")
            self._rules.append((re.compile(_START + short), ""))
        self._hint = re.compile(
            rf"-packages|/lib/python|ipykernel_|tmp|Users|/home/|/root|/var/|~[/\\]|{project}"
            rf"|{_any_spelling(Path.home())}|{_any_spelling(tempfile.gettempdir())}"
        )

    def text(self, text: str) -> str:
        """Return the text with neutral paths, such as "~/data" for "/home/ada/data"."""
        if self._hint.search(text):
            for pattern, neutral in self._rules:
                text = pattern.sub(functools.partial(self._replacement, neutral), text)
        return text

    def _replacement(self, neutral: str, found: re.Match[str]) -> str:
        """Return `neutral`, or the matched text itself if that is no private path after all."""
        user = found[0].rpartition("/")[2]
        if neutral == "~" and user not in self._known_users:
            if not _is_home(found, self._is_local):
                return found[0]
            if user != "root":
                self._known_users.add(user)
        # A project in "/app" must not swallow the route "/app/login".
        if len(self._root.parts) <= 2:
            if neutral == ".":
                return found[0]
            if neutral == "" and not self._continues_into_project(found):
                return found[0]
        if neutral in ("[tmp]", "~") and self._is_spelt_in_code(found):
            return found[0]
        return neutral

    def _continues_into_project(self, found: re.Match[str]) -> bool:
        """Return True if the name after the match is a file or folder in the project's root."""
        name = re.match(_NAME, found.string[found.end() : found.end() + 300])
        return name is not None and os.path.lexists(self._root / name[0])

    def _is_spelt_in_code(self, found: re.Match[str]) -> bool:
        """Return True if the code holds the matched folder, with the name that follows it."""
        path = found[0]
        following = _NEXT_FOLDER.match(found.string, found.end())
        if following:
            path += following[0]
        return path in self._code

    def value(self, value: Any) -> Any:
        """Scrub outputs or widget state, leaving images alone."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, dict):
            scrubbed = dict(value)
            for key, item in value.items():
                if not key.startswith(("image/", "application/pdf")):
                    scrubbed[key] = self.value(item)
            return scrubbed
        return value


def public_cell_metadata(metadata: Json) -> Json:
    return without_keys(metadata, PERSONAL_CELL_KEYS | NOISY_CELL_KEYS)


def public_metadata(metadata: Json) -> Json:
    public = without_keys(metadata, {"papermill", "vscode", "interpreter"})
    if "colab" in public:
        public["colab"] = without_keys(public["colab"], PERSONAL_COLAB_KEYS)
    return public


def _any_spelling(path: Path | str) -> str:
    """Return a pattern for the path. Windows's are also shown with "/" and doubled backslashes."""
    return re.escape(str(path)).replace(re.escape("\\"), _SEPARATOR)


def _is_home(found: re.Match[str], is_local: bool) -> bool:
    """Return True for a person's home folder, and False for data such as "/Users/42"."""
    folder = found[0]
    rest = _PATH_REST.findall(found.string, found.end(), found.end() + 1000)[0]
    if not folder.startswith("/") or _ONLY_ON_DISK.match(rest):
        return True
    if is_local and folder == "/root":
        # "/root" also begins paths in XML and HDF5, so its next part has to exist too.
        return os.path.lexists("/".join((folder + rest).split("/")[:3]))
    if is_local:
        return os.path.lexists(folder) or folder == str(Path.home())
    before = found.string[max(0, found.start() - 20) : found.start()]
    is_address = _BEFORE_AN_ADDRESS.search(before) or _WEB_OR_XML.search(folder + rest)
    return bool(_LOGIN.fullmatch(folder) and rest.strip("/") and not is_address)
