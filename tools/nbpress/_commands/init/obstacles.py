"""What `init` cannot know of the old build, and so changes nothing over."""

from __future__ import annotations

import re
from collections.abc import Mapping

from nbpress._base.errors import Problem, first_few
from nbpress._commands.init import unseen
from nbpress._commands.init.ask_sphinx import SphinxView
from nbpress._commands.init.conf_edits import ConfEditor
from nbpress._commands.init.old_build import NoRenderer, OldBuild
from nbpress._commands.init.proposal import Proposal
from nbpress._commands.init.scripts import Scripts
from nbpress._notebook.pairing import Pair
from nbpress._project.project import Project

_HOST_VARIABLE = re.compile(r"""["'](READTHEDOCS|CI|GITHUB_ACTIONS)["']""")


def check_one_renderer(view: SphinxView, editor: ConfEditor, proposal: Proposal) -> None:
    parser = view.values["source_suffix"].get(".ipynb")
    if "myst_nb" in view.extensions and parser == "jupyter_notebook":
        cause = "nbsphinx and MyST-NB each render some notebooks, and nbpress uses one"
        cure = 'take ".ipynb" out of source_suffix, or "myst_nb" out of extensions'
        proposal.obstacles.append(Problem(editor.file.name, cause, cure))


def check_mode_is_known(
    old: OldBuild,
    editor: ConfEditor,
    scripts: Scripts,
    overrides: Mapping[str, str],
    proposal: Proposal,
) -> None:
    """Stop if the published site may be built in another mode than Sphinx found here."""
    names = old.names.get("mode", ())
    if not names or any(name in overrides for name in names):
        return
    mode = old.values["mode"]
    cure = f"give the mode of your published site, as in `nbpress init -D {names[-1]}={mode}`"

    host = _HOST_VARIABLE.search(editor.file.text)
    for name in names:
        if host and not editor.is_spelled_out(name):
            cause = f'{name} is "{mode}" here, but may differ where {host[1]} is set'
            proposal.obstacles.append(Problem(editor.place(name), cause, cure))

    another_mode = rf"""({"|".join(names)})=(?!["']?{mode}\b)"""
    for place in scripts.places(another_mode):
        cause = f'it sets another mode than "{mode}", which conf.py has'
        # Read the Docs calls Sphinx itself, without the flags of other scripts.
        if scripts.is_on_read_the_docs and "readthedocs" not in place:
            rest = f'"{old.modes[0]}" still runs nothing, and any other mode has no effect'
            proposal.losses.append(Problem(place, cause, rest))
        else:
            proposal.obstacles.append(Problem(place, cause, cure))


def check_nothing_is_unseen(
    old: OldBuild, project: Project, has_pages: bool, elsewhere: list[Pair], proposal: Proposal
) -> None:
    """Stop if a script may add notebooks to the site that Sphinx did not find here."""
    if isinstance(old, NoRenderer):
        return
    material = unseen.raw_material(project, old.view, elsewhere)
    if not material:
        return
    names = first_few([project.name(path) for path in material], 2)
    missing = list(unseen.missing_pages(project, old.view, material))
    if missing:
        proposal.obstacles += missing
    elif not has_pages and unseen.may_await_notebooks(project, old.view, material):
        cause = f"Sphinx found no notebook for {old.extension}, but there is {names}"
        cure = f"if a script makes pages of these, {unseen.PUT_THEM_IN_PLACE}"
        proposal.obstacles.append(Problem(project.name(project.docs / "conf.py"), cause, cure))
    elif old.values["mode"] == "auto":
        cause = "the build will run any notebook that is added to the docs, even one with outputs"
        cure = f'if a script of yours adds {names} there, set mode = "saved" for what it adds'
        proposal.chores.append(Problem(project.settings_file, cause, cure))
