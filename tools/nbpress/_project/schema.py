"""Every setting, with its default and the sentence that the manual shows for it."""

from __future__ import annotations

from dataclasses import Field, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, NewType

Badge = Literal["colab", "kaggle", "binder"]
Mode = Literal["run", "recorded", "saved", "none"]
OnDivergence = Literal["notice", "error", "ignore"]
Platform = Literal["cpu", "gpu", "tpu"]
ProvenancePlace = Literal["top", "bottom", "none"]
Renderer = Literal["nbsphinx", "myst-nb"]
Stderr = Literal["show", "hide", "fail"]
NotNegative = NewType("NotNegative", float)
"""Unlike the other numbers, it may be 0."""
Pattern = NewType("Pattern", str)
"""A regular expression."""
Parameter = NewType("Parameter", object)
"""Any value that Python can spell as a literal."""

NO_LIMIT = 24 * 60 * 60
"""Stands for a timeout that was switched off, which nbpress does not offer."""
HIDE_ACCELERATORS = {"JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": "", "PJRT_DEVICE": "CPU"}


def _setting(default: Any, description: str) -> Any:
    metadata = {"description": description}
    if callable(default):
        return field(default_factory=default, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Hardware:
    platform: Platform = _setting(
        "cpu", "What the kernel must report. Required unless the name is a platform."
    )
    min_devices: int = _setting(1, "Fewest devices that a recording may be made on.")
    env: dict[str, str] = _setting(
        dict, "Variables for kernels on this hardware. For `cpu`, the default hides accelerators."
    )
    rehearse: dict[str, str] | None = _setting(
        None, "Variables under which a CPU can imitate it. Turns on rehearsal and `--stand-in`."
    )
    on: str | None = _setting(None, "Where `record` runs unless `--on` is given. By default, here.")
    python: str = _setting("python3", "The interpreter on that machine.")
    setup: tuple[str, ...] = _setting(
        (), "Shell commands to run there first, in the copy of the project."
    )
    accelerator: str | None = _setting(
        None, "Kaggle's or Colab's name for the machine, such as `TpuV5E8`."
    )


@dataclass(frozen=True)
class Policy:
    match: tuple[str, ...] = _setting(
        (), "A glob or a list of globs. Either file of a pair counts."
    )
    mode: Mode = _setting("run", "Where the outputs come from.")
    needs: str | None = _setting(
        None, "The hardware of a `recorded` notebook. Omit it for one that is only slow."
    )
    reason: str = _setting("", "Shown on the page and by `status`.")
    timeout: float | None = _setting(None, "Seconds per cell, instead of the project's.")
    env: dict[str, str] = _setting(dict, "Variables for this notebook's kernels.")
    allow_errors: bool | Literal["build"] = _setting(
        False, "Publish tracebacks instead of failing. With `build`, `run` and pytest still fail."
    )
    stderr: Stderr | None = _setting(None, "Instead of the project's `stderr`.")
    fold_code: bool | None = _setting(None, "Instead of the project's `fold_code`.")
    diverged: OnDivergence | None = _setting(None, "Instead of the project's `diverged`.")
    tolerance: NotNegative | None = _setting(None, "Instead of the project's `tolerance`.")
    varies: tuple[Pattern, ...] = _setting((), "Added to the project's `varies`.")
    rehearse: bool | dict[str, str] = _setting(
        True,
        "`true` rehearses where the hardware has `rehearse`. A table, even an empty one, rehearses "
        "in the modes `saved`, `none` and `recorded`, with its variables added. It also has the "
        "notebooks and scripts tested that `match` names outside the site.",
    )
    rehearse_in: Literal["build", "tests"] = _setting(
        "build", "With `tests`, only `run`, `diff` and pytest rehearse, and the build does not."
    )
    parameters: dict[str, Parameter] = _setting(
        dict, "Values that replace the notebook's own in rehearsals, such as `{ steps = 3 }`."
    )
    watch: tuple[str, ...] = _setting(
        (), "Globs of files whose change makes a recording stale and a cache entry a miss."
    )
    cache: bool = _setting(True, "Reuse a run while nothing that it read has changed.")
    network_days: NotNegative | None = _setting(None, "Instead of the project's `network_days`.")
    after: tuple[str, ...] = _setting((), "Globs of notebooks that must finish first.")
    exclusive: bool = _setting(False, "Run with no other notebook beside it, for honest timings.")
    generated: bool = _setting(
        False,
        "Its notebooks are copied in or made during the build, so it may match nothing. "
        "Those that it names outside the docs are the originals of such copies.",
    )

    @property
    def shows_no_run(self) -> bool:
        """The pages show no run, so any run of these notebooks is only a test."""
        return self.mode in ("saved", "none")

    @property
    def is_idle(self) -> bool:
        """Its notebooks are neither run nor rehearsed, whatever their markers say."""
        return self.shows_no_run and isinstance(self.rehearse, bool)


@dataclass(frozen=True)
class Lint:
    ignore: tuple[str, ...] = _setting((), "Names of rules to silence.")
    stock_nbsphinx: bool | None = _setting(
        None,
        "Also report links that nbpress renders but stock nbsphinx breaks. "
        "On by default, unless the renderer is MyST-NB.",
    )


@dataclass(frozen=True)
class SphinxValues:
    """Values of conf.py, repeated for the commands, which do not read that file."""

    custom_formats: dict[str, Parameter] | None = _setting(
        None, "`nbsphinx_custom_formats` or `nb_custom_formats`, with each reader given by name."
    )
    exclude_patterns: tuple[str, ...] = _setting(
        (), "Those that hide a page with a notebook's name. For notebooks, use `exclude`."
    )
    html_extra_path: tuple[str, ...] = _setting((), "So that links to these files are found.")
    html_static_path: tuple[str, ...] = _setting((), "The same. `_static` need not be named.")
    myst_all_links_external: bool = _setting(False, "So that such links are not called broken.")
    nb_output_stderr: str = _setting("show", "So that what the page removes counts as removed.")
    nb_remove_code_outputs: bool = _setting(False, "The same.")
    smartquotes: bool = _setting(True, "For the links that `lint --fix` writes.")


@dataclass(frozen=True)
class Settings:
    renderer: Renderer = _setting("nbsphinx", "`NBPRESS_RENDERER` overrides it for one build.")
    timeout: float = _setting(120, "Seconds per cell.")
    stale: Literal["error", "warn"] = _setting(
        "error", "`warn` publishes a page whose recording is out of date, with a notice."
    )
    diverged: OnDivergence | None = _setting(
        None,
        "What happens when a rehearsal no longer gives the baseline or the saved outputs. "
        "By default, a notice in the build and a failure in `run` and pytest.",
    )
    tolerance: NotNegative | None = _setting(
        None,
        "The relative difference up to which two floating-point numbers are the same. "
        "By default `1e-3` across machines, and `0` against a commit.",
    )
    varies: tuple[Pattern, ...] = _setting(
        (),
        "Regular expressions for output that is not compared. "
        "One that matches a whole column heading or dictionary key covers its values too.",
    )
    compare_with: str | None = _setting(
        None, "The address or folder of the site that `nbpress-changes` compares the build with."
    )
    stderr: Stderr = _setting("show", "What to do with a cell's standard error.")
    docs: str | None = _setting(
        None,
        "Sphinx's source folder, if the command line does not find it by its `conf.py`. "
        "Settings that lie in that folder name it here, so that paths start above it.",
    )
    exclude: tuple[str, ...] = _setting((), "Globs of notebooks to leave out altogether.")
    unpaired: tuple[str, ...] = _setting(
        (), "Globs of files to leave out of their pairs. The other file alone makes the page."
    )
    repository: str | None = _setting(None, "The repository's address, for badges and links.")
    ref: str | None = _setting(None, "The branch, tag or commit that those links point at.")
    pin: tuple[str, ...] = _setting(
        (), "Distributions that install cells pin to the release when a tag is built."
    )
    kernel_arguments: tuple[str, ...] = _setting(
        (), "Extra arguments for Python kernels, such as `--InlineBackend.figure_format=svg`."
    )
    allow_stand_ins: bool = _setting(True, "`false` refuses stand-in recordings, old and new.")
    max_age_days: int | None = _setting(None, "A recording older than this is stale.")
    match_versions: tuple[str, ...] = _setting(
        (), 'Libraries whose version in a recording must be the build\'s, or `["*"]` for all.'
    )
    watch_env: tuple[str, ...] = _setting(
        ("JAX_*", "XLA_*", "CUDA_*"), "Variables whose change is a cache miss."
    )
    network_days: NotNegative = _setting(
        0, "A run that read from a server is reused for this many days. With 0, it runs again."
    )
    cache_megabytes: int = _setting(1024, "Past this size, the least recently used entries go.")
    publish_cache: bool = _setting(False, "Put the cache in the site as `nbpress-cache.zip`.")
    cache_from: str | None = _setting(None, "URL of such an archive, to seed the cache from.")
    markdown_pages: bool = _setting(
        True, "`false` leaves `.md` files that are no notebooks to the project's own extensions."
    )
    badges: tuple[Badge, ...] | None = _setting(
        None,
        "Where each page offers to open its notebook: any of `colab`, `kaggle` and `binder`. "
        "If it is not set, a repository on GitHub gets the first two.",
    )
    provenance: ProvenancePlace = _setting(
        "top",
        "Where a page says where its outputs come from. "
        "The notice of a stale, diverged or stand-in recording always shows.",
    )
    fold_code: bool = _setting(False, "Fold each cell's code, unless it has the tag `show-input`.")
    copy_button: bool = _setting(True, "`false` loads no sphinx-copybutton.")
    leave_behind: tuple[str, ...] = _setting(
        (),
        "Globs of files that do not travel to another machine or into an export. "
        "A copy of the project that would be over the limit leaves them out too.",
    )
    mount: dict[str, str] = _setting(dict, "Site folder = repository folder outside the docs.")
    hardware: dict[str, Hardware] = _setting(dict, "Kinds of machine, by name.")
    policy: tuple[Policy, ...] = _setting((), "Entries in order; the first match wins.")
    lint: Lint = _setting(Lint, "Settings of `nbpress lint`.")
    sphinx: SphinxValues = _setting(
        SphinxValues, "Values of `conf.py` that the commands need. The build says when."
    )

    # The rest are no settings. They say where these were found.
    root: Path = Path()
    file: str = "nbpress.toml"
    """From the root, as messages name it. It need not exist."""
    checkout: Path | None = None
    """Where `root` is a copy of one version, the root of the checkout that builds it."""
    is_borrowed: bool = False
    """They were written for another version or folder, and may name what this one lacks."""

    @property
    def has_file(self) -> bool:
        return (self.root / self.file).is_file()

    def lent_to(self, root: Path) -> Settings:
        """Return these settings for a copy at `root` of another version, which has none."""
        mount = {site: folder for site, folder in self.mount.items() if (root / folder).is_dir()}
        return replace(self, root=root, mount=mount, checkout=self.root, is_borrowed=True)


def keys_of(table: Any) -> list[Field[Any]]:
    """Return the fields of a class such as `Policy` that a settings file can set."""
    return [each for each in fields(table) if "description" in each.metadata]
