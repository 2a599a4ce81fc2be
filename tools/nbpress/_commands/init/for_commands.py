"""Write into the settings what the commands must know of conf.py, which they do not read."""

from __future__ import annotations

from nbpress._base.errors import Problem, first_few
from nbpress._commands.init.ask_sphinx import SphinxView
from nbpress._commands.init.conf_edits import ConfEditor
from nbpress._commands.init.old_build import custom_formats
from nbpress._commands.init.policy import escaped, tree_glob
from nbpress._commands.init.proposal import Proposal, SettingsFile
from nbpress._project import disagreements
from nbpress._project.project import Project
from nbpress._project.settings import CUSTOM_FORMAT_EXAMPLE
from nbpress._project.source import Source


def repeat_for_commands(
    project: Project,
    view: SphinxView,
    editor: ConfEditor,
    settings: SettingsFile,
    proposal: Proposal,
) -> None:
    hidden = disagreements.left_out_by_conf(project)
    if hidden and editor.hides_conditionally:
        cause = "conf.py leaves it out only under a condition, so the commands still take it"
        cure = 'add it to "exclude" if no build has it'
        names = first_few([source.name for source in hidden])
        proposal.chores.append(Problem(names, cause, cure))
    else:
        patterns = dict.fromkeys(_glob_for_hidden(source, project) for source in hidden)
        settings.add_to_list("exclude", list(patterns), "conf.py leaves these out.")

    values = disagreements.values_to_repeat(project)
    written = project.settings.sphinx.custom_formats or {}
    formats = custom_formats(view) | written
    named = {suffix: reader for suffix, reader in formats.items() if reader}
    unnamed = tuple(formats.keys() - named.keys())
    if any(source.name.endswith(unnamed) for source in project.sources):
        cause = "a custom format's reader has no name by which the commands could import it"
        cure = f"name one under [sphinx], as in custom_formats = {CUSTOM_FORMAT_EXAMPLE}"
        proposal.chores.append(Problem(settings.name, cause, cure))
    elif project.lacks_custom_formats() or named != written:
        values["custom_formats"] = named
    settings.set_in_table("sphinx", values)


def _glob_for_hidden(source: Source, project: Project) -> str:
    """Return a glob for the outermost hidden folder that holds the notebook, or else its name."""
    for folder in reversed(source.path.parents):
        is_in_docs = folder.is_relative_to(project.docs) and folder != project.docs
        # conf.py hides the whole folder if it would hide whatever notebook lay anywhere in it.
        samples = (folder / "any.ipynb", folder / "any" / "any.md")
        has_pages = any(page.path.is_relative_to(folder) for page in project.sources)
        if is_in_docs and not has_pages and all(map(project.is_hidden_from_sphinx, samples)):
            return tree_glob(project.name(folder))
    return escaped(source.name)
