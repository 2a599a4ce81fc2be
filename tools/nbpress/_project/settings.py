"""Find, read and validate a project's settings."""

from __future__ import annotations

import ast
import dataclasses
import json
import math
import os
import re
import tomllib
import types
from pathlib import Path, PurePosixPath
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from nbpress._base.errors import Fault, Problem, ProjectError, UsageError, suggest
from nbpress._base.files import Json, file_digest, is_inside, read_text, relative
from nbpress._project.schema import (
    HIDE_ACCELERATORS,
    Hardware,
    NotNegative,
    Parameter,
    Pattern,
    Platform,
    Renderer,
    Settings,
    keys_of,
)

DOCS_FOLDERS = ("docs", "doc", "docs/source", "doc/source", "source")
CUSTOM_FORMAT_EXAMPLE = '{ ".Rmd" = ["jupytext.reads", { fmt = "Rmd" }] }'

# A variable can override these, since a host may be the only one to know the site's address.
_ADDRESS_SETTINGS = ("cache_from", "compare_with")
_WANTED: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number above 0",
    float: "a number above 0",
    NotNegative: "a number, 0 or above",
    str: "a string in quotes",
}


class WrongSetting(Fault):
    pass


def find_docs(root: Path) -> Path | None:
    """Return the first of the usual folders that holds a conf.py."""
    for name in (*DOCS_FOLDERS, "."):
        if (root / name / "conf.py").is_file():
            return root / name
    return None


def defaults(root: Path) -> Settings:
    """Return the settings of a project that has none."""
    return parse({}, root, "nbpress.toml")


def load(start: Path) -> Settings:
    """Search upward from `start`, and then in the docs folder of the project around it."""
    start = start.resolve()
    found = _search(start)
    if found:
        return found
    docs = find_docs(start)
    if docs and docs != start:
        return load(docs)
    root = _root_without_settings(start)
    return _search_below(start) or _search_below(root) or defaults(root)


def load_for_build(confdir: Path, srcdir: Path) -> Settings:
    """Load the settings of the version that is being built.

    sphinx-multiversion and its like build a copy of each version with the checkout's conf.py.
    """
    confdir, srcdir = confdir.resolve(), srcdir.resolve()
    checkout = load(confdir)
    if not checkout.has_file:
        checkout = _left_behind(confdir) or checkout
    if srcdir == confdir or checkout.is_borrowed:
        return checkout
    own = _search(srcdir)
    if own and not confdir.is_relative_to(own.root):
        return dataclasses.replace(own, checkout=checkout.root)

    # A version that has no settings lies in a copy with the same layout as the checkout.
    inside = confdir.relative_to(checkout.root).parts
    root = (srcdir / "conf.py").parents[min(len(inside), len(srcdir.parents))]
    has_same_layout = root.joinpath(*inside) == srcdir and (srcdir / "conf.py").exists()
    if root == checkout.root or not has_same_layout:
        return checkout
    return checkout.lent_to(root)


def _left_behind(copy: Path) -> Settings | None:
    """Return the settings in the working directory, if `copy` is a copy of their docs folder."""
    home = _search(Path.cwd().resolve())
    if not home:
        return None
    real = home.root / home.docs if home.docs else find_docs(home.root)
    if not real or file_digest(real / "conf.py") != file_digest(copy / "conf.py"):
        return None
    return _rooted_in_docs(home, relative(real, home.root)).lent_to(copy)


def _rooted_in_docs(settings: Settings, docs: str) -> Settings:
    """Return the settings for a copy of the folder `docs`, in which "docs/a.ipynb" is "a.ipynb"."""
    if settings.mount:  # Its globs and links start at a root that the copy does not have.
        cause = "[mount] cannot be used in a copy of the docs folder"
        cure = "build the docs in place, or copy the project"
        raise UsageError(Problem(settings.file, cause, cure))

    def moved(patterns: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(pattern.removeprefix(f"{docs}/") for pattern in patterns)

    policy = []
    for entry in settings.policy:
        match, after, watch = moved(entry.match), moved(entry.after), moved(entry.watch)
        policy.append(dataclasses.replace(entry, match=match, after=after, watch=watch))
    exclude, unpaired = moved(settings.exclude), moved(settings.unpaired)
    return dataclasses.replace(
        settings, docs=None, policy=tuple(policy), exclude=exclude, unpaired=unpaired
    )


def _search(start: Path) -> Settings | None:
    """Return the nearest settings in `start` or above it."""
    for folder in (start, *start.parents):
        for name in ("nbpress.toml", "conf/nbpress.toml", "pyproject.toml"):
            if name == "nbpress.toml" and _serves_its_parent(folder):
                continue
            if name == "conf/nbpress.toml" and not _serves_its_parent(folder / "conf"):
                continue
            table = _read(folder / name, name)
            if table is None:
                continue
            if name == "nbpress.toml" and _names_own_folder(table, folder):
                return _in_docs_folder(table, folder)
            return parse(table, folder, name)
    return None


def _search_below(root: Path) -> Settings | None:
    """Return the settings that lie in the project's docs folder, whatever its name is."""
    for pattern in ("*/nbpress.toml", "*/*/nbpress.toml", "*/*/*/nbpress.toml"):
        for path in sorted(root.glob(pattern)):
            table = _read(path, relative(path, root))
            if table and table.get("docs") == relative(path.parent, root):
                return _search(path.parent)
    return None


def _names_own_folder(table: Json, folder: Path) -> bool:
    """Return True for settings such as docs/nbpress.toml with `docs = "docs"`."""
    docs = table.get("docs")
    if not isinstance(docs, str) or not (folder / "conf.py").is_file():
        return False
    if folder.as_posix().endswith(f"/{docs}"):
        return not (folder / docs / "conf.py").is_file()
    return not (folder / docs).is_dir()


def _in_docs_folder(table: Json, folder: Path) -> Settings:
    """Load settings that lie beside conf.py, and whose paths start above that folder."""
    docs = PurePosixPath(table["docs"])
    depth = len(docs.parts)
    if folder.parts[-depth:] == docs.parts and not docs.is_absolute():
        root, name = folder.parents[depth - 1], f"{docs}/nbpress.toml"
        return parse(table, root, name)
    # The folder was copied under another name, to be built there.
    without_folders = {key: value for key, value in table.items() if key not in ("docs", "mount")}
    settings = parse(without_folders, folder, "nbpress.toml")
    settings = dataclasses.replace(settings, mount=table.get("mount", {}), is_borrowed=True)
    return _rooted_in_docs(settings, str(docs))


def _serves_its_parent(folder: Path) -> bool:
    """Return True for the conf/ folder of a project, and False for a project named "conf"."""
    if folder.name != "conf":
        return False
    if (folder / ".git").exists() or (folder / "pyproject.toml").is_file():
        return False
    docs = find_docs(folder)
    # For `sphinx-build -c conf`, the folder holds conf.py but no pages.
    return docs is None or (docs == folder and not any(folder.glob("index.*")))


def _read(path: Path, name: str) -> Json | None:
    """Return nbpress's table from a TOML file, or None if there is no such file or table."""
    if not path.is_file():
        return None
    is_shared = path.name == "pyproject.toml"
    if is_shared and b"nbpress" not in path.read_bytes():
        return None
    try:
        table = tomllib.loads(read_text(path, name))
    except ProjectError as error:
        raise UsageError(*error.problems) from None
    except (ValueError, RecursionError) as error:
        raise UsageError(Problem(name, f"not valid TOML ({error})", "correct it")) from None
    if not is_shared:
        return table
    tools = table.get("tool")
    return tools.get("nbpress") if isinstance(tools, dict) else None


def _root_without_settings(start: Path) -> Path:
    """Guess the project root: the nearest repository or package, or the folder above the docs."""
    for folder in (start, *start.parents):
        if (folder / ".git").exists() or (folder / "pyproject.toml").is_file():
            return folder
    for folder in (start, *start.parents):
        for name in sorted(DOCS_FOLDERS, key=len, reverse=True):
            if folder.match(name) and (folder / "conf.py").is_file():
                return folder.parents[name.count("/")]
    return start


def parse(table: Any, root: Path, name: str) -> Settings:
    """Check a TOML table and return its settings, with the overrides from the environment."""
    try:
        settings: Settings = convert(Settings, table)
        hardware = _all_hardware(settings, table)
        settings = dataclasses.replace(settings, root=root, file=name, hardware=hardware)
        override = os.environ.get("NBPRESS_RENDERER")
        if override:
            renderer = convert(Renderer, override, "NBPRESS_RENDERER")
            settings = dataclasses.replace(settings, renderer=renderer)
        addresses = {key: os.environ.get(f"NBPRESS_{key.upper()}") for key in _ADDRESS_SETTINGS}
        given: Json = {key: value for key, value in addresses.items() if value}
        settings = dataclasses.replace(settings, **given)
        _check_policy(settings)
        _check_folders(settings, root)
        _check_addresses(settings)
        _check_custom_formats(settings)
    except WrongSetting as error:
        raise UsageError(Problem(name, error.cause, error.cure)) from None
    return settings


def _all_hardware(settings: Settings, table: Json) -> dict[str, Hardware]:
    """Return the built-in kinds of hardware, with those that the project declares on top."""
    platforms = get_args(Platform)
    hardware = {name: Hardware(platform=name) for name in platforms}
    hardware["cpu"] = Hardware(env=HIDE_ACCELERATORS)
    for name, declared in settings.hardware.items():
        given = table["hardware"][name]
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name) or name.endswith("-only"):
            cure = 'use lower-case letters, digits, "-" and "_", and no final "-only"'
            raise WrongSetting(f'"{name}" cannot name hardware', cure)
        if name not in platforms and "platform" not in given:
            raise WrongSetting(f"[hardware.{name}] has no platform", suggest(name, platforms))
        values = {key: getattr(declared, key) for key in given}
        hardware[name] = dataclasses.replace(hardware.get(name, declared), **values)
    return hardware


def _check_policy(settings: Settings) -> None:
    for number, policy in enumerate(settings.policy, 1):
        entry = f"policy[{number}]"
        if not policy.match:
            raise WrongSetting(f'{entry} has no "match"', 'add match = "GLOB"')
        if policy.needs is not None and policy.needs not in settings.hardware:
            cause = f'{entry} needs unknown hardware "{policy.needs}"'
            raise WrongSetting(cause, suggest(policy.needs, settings.hardware))
        if policy.needs is not None and policy.mode == "run":
            cure = 'add mode = "recorded", or use a marker for part of a notebook'
            raise WrongSetting(f'{entry} has "needs" but runs in the build', cure)
        if policy.parameters and (policy.is_idle or policy.rehearse is False):
            raise WrongSetting(f'{entry} has "parameters" but no rehearsal', "set rehearse = {}")


def _check_folders(settings: Settings, root: Path) -> None:
    folders = {f"mount.{site}": folder for site, folder in settings.mount.items()}
    if settings.docs is not None:
        folders["docs"] = settings.docs
    for key, folder in folders.items():
        if not is_inside(root / folder, root):
            raise WrongSetting(f'"{key}" lies outside the project root', "move it or the settings")
        if not (root / folder).is_dir():
            near = [relative(path, root) for path in root.iterdir() if path.is_dir()]
            cure = suggest(folder, near) if near else "create it"
            raise WrongSetting(f'"{key}" names "{folder}", which is not a folder', cure)
    for site in settings.mount:
        if PurePosixPath(site).is_absolute() or ".." in PurePosixPath(site).parts:
            raise WrongSetting(f'mount "{site}" lies outside the site', "use a plain folder name")


def _check_addresses(settings: Settings) -> None:
    if settings.cache_from is not None and not re.match(r"(https?|file)://", settings.cache_from):
        raise WrongSetting('"cache_from" is not a URL', "start it with https://")
    address = r"([a-z+]+://)?[\w.@:~-]+([:/][\w.~-]+)+/?"
    if settings.repository is not None and not re.fullmatch(address, settings.repository):
        cure = 'write it as "https://github.com/OWNER/NAME"'
        raise WrongSetting('"repository" is not an address', cure)


def _check_custom_formats(settings: Settings) -> None:
    for suffix, reader in (settings.sphinx.custom_formats or {}).items():
        match reader:
            case str() | [str()] | [str(), dict(), *_] if suffix.startswith("."):
                continue
        cure = f"write custom_formats = {CUSTOM_FORMAT_EXAMPLE}"
        raise _wrong(f"sphinx.custom_formats.{suffix}", reader, cure)


def convert(kind: Any, value: Any, key: str = "") -> Any:
    """Turn a TOML value into the type that the schema gives it, refusing whatever does not fit."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):  # `X | None`, `bool | dict` or `bool | Literal`.
        first, second = arguments
        is_table = isinstance(value, dict) and get_origin(second) is dict
        is_word = get_origin(second) is Literal and value in get_args(second)
        return convert(second if is_table or is_word else first, value, key)
    if origin is Literal:
        if not (isinstance(value, str) and value in arguments):
            raise _wrong(key, value, suggest(str(value), arguments))
        return value
    if origin is tuple:
        holds_tables = dataclasses.is_dataclass(arguments[0])
        if isinstance(value, str) and not holds_tables:
            return (convert(arguments[0], value, key),)
        if not isinstance(value, list):
            cure = f"write [[{key}]]" if holds_tables else "use a list of strings"
            raise _wrong(key, value, cure)
        return tuple(convert(arguments[0], v, f"{key}[{n}]") for n, v in enumerate(value, 1))
    if kind is Pattern:
        return _pattern(_scalar(str, value, key), key)
    if kind is Parameter:
        return _parameter(value, key)
    if kind in _WANTED:
        return _scalar(kind, value, key)
    if not isinstance(value, dict):
        raise _wrong(key, value, "use a table")
    if origin is dict:
        return {name: convert(arguments[1], v, f"{key}.{name}") for name, v in value.items()}
    return _table(kind, value, f"{key}." if key else "")


def _scalar(kind: Any, value: Any, key: str) -> Any:
    """Return the value if it is a boolean, number or string of this kind. Otherwise raise."""
    accepted = (int, float) if kind in (float, NotNegative) else (kind,)
    fits = type(value) in accepted
    if fits and kind in (int, float, NotNegative):
        fits = 0 < value < math.inf or (value == 0 and kind is NotNegative)
    if not fits:
        raise _wrong(key, value, f"use {_WANTED[kind]}")
    if kind is str and "\0" in value:
        raise _wrong(key, value, "remove the null character")
    return value


def _pattern(value: str, key: str) -> str:
    try:
        re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        cure = f"correct the regular expression ({error}); to match ( or [ itself, put \\ before it"
        raise _wrong(key, value, cure) from None
    return value


def _parameter(value: Any, key: str) -> Any:
    try:
        return ast.literal_eval(repr(value))
    except (ValueError, SyntaxError):
        raise _wrong(key, value, "use finite numbers, strings, booleans, lists or tables") from None


def _table(kind: Any, table: dict[str, Any], prefix: str) -> Any:
    hints = get_type_hints(kind)
    names = [field.name for field in keys_of(kind)]
    for name in table:
        if prefix + name == "fast_render":
            cure = "delete that line, and pass Sphinx `-j auto` to render in parallel"
            raise WrongSetting('"fast_render" is no longer a setting', cure)
        if name not in names:
            raise WrongSetting(f'unknown setting "{prefix}{name}"', suggest(name, names))
    return kind(**{name: convert(hints[name], v, prefix + name) for name, v in table.items()})


def _wrong(key: str, value: Any, cure: str) -> WrongSetting:
    shown = json.dumps(value, default=str, ensure_ascii=False)
    return WrongSetting(f'"{key}" cannot be {shown[:80]}', cure)
