"""The sentences that tell a reader where outputs come from, and where on a page they stand."""

from __future__ import annotations

import itertools
import posixpath
from collections.abc import Container

from nbpress._base.errors import first_few
from nbpress._compare import (
    Difference,
    PictureDifference,
    Rules,
    Run,
    TextDifference,
    compare,
    moves,
)
from nbpress._compare.excerpts import excerpt
from nbpress._notebook.removal import Removal
from nbpress._page.page import Note, Page
from nbpress._page.survey import Survey
from nbpress._record.audit_messages import changes_in_words
from nbpress._record.divergence import Audit, DivergedCell, setting
from nbpress._record.freshness import Freshness
from nbpress._record.model import Recording
from nbpress._run.plan import Plan, Segment

STALE_NOTICE = "This output may not come from the code shown: its recording is out of date."
MISSING_NOTICE = "No output is shown: the recording of this cell is {state}."
UNSHOWN_DIVERGED = (
    "The {made} outputs from here on may be out of date. Tried on a CPU, a step whose output "
    "is not shown now gives another result."
)
NOT_RUN = "This notebook was not run for this build, so outputs are missing."
OUTAGE = (
    "This notebook reads from the network, and failed when this site was built. The outputs "
    "below are from a run of the same code on {date}."
)
OUTDATED_FILE = (
    "The outputs below may be out of date. The notebook loaded {names}, which an earlier run "
    "made from code or data that has changed since."
)
ABOUT_REHEARSALS = (
    "This site is built on a CPU, so these outputs were made earlier and saved. To check them, a "
    "build can run the same code on its CPU: that is a rehearsal. It shows whether the code still "
    "works, and whether it gives what it gave on a CPU when the outputs were saved."
)


def annotate(page: Page, with_outputs: Container[int]) -> None:
    """Give the page its line about its outputs, and the notes, marks and warnings at its cells."""
    found = page.survey
    is_wanted = page.provenance_place != "none"
    has_caveat = any(_needs_caveat(freshness) for freshness in found.freshness)
    has_parts = _has_parts(found)

    page.provenance = _line(page.plan, found)
    if not is_wanted and (found.is_not_run or (has_caveat and not has_parts)):
        page.provenance_place = "top"
    if has_parts and (is_wanted or has_caveat):
        _mark_parts(page)
    for freshness, _ in found.recordings:
        if freshness.recording and (is_wanted or _needs_caveat(freshness)):
            for step in freshness.segment.recorded:
                page.marks[step.number] = _mark(freshness.recording)

    _warn_of_divergence(page)
    _warn_of_recordings(page, with_outputs)
    _warn_of_earlier_runs(page)


def _mark(recording: Recording) -> str:
    """Return the line below a recorded output, for a reader who jumps past the notes."""
    if recording.evidence in ("stated", "unverified"):  # The day of the run is not known.
        return f"Recorded on {recording.hardware_text}; added on {recording.date}"
    return f"Recorded on {recording.hardware_text}, on {recording.date}"


def _has_parts(found: Survey) -> bool:
    """Return True if some outputs come from one recording, and some do not."""
    if not found.recordings:
        return False
    return len(found.recordings) > 1 or bool(found.runs) or found.is_not_run


def _line(plan: Plan, found: Survey) -> str:
    """Say where the outputs of the whole page come from."""
    if found.is_not_run:
        line = NOT_RUN
    elif found.runs and found.recordings:
        line = _of_runs(found, "Except where marked as recorded, outputs")
    elif found.runs:
        line = _of_runs(found, "Outputs")
    elif len(found.recordings) > 1:
        line = "Outputs were recorded in several parts, each marked where it begins."
    elif found.recordings:
        line = _of_recording(plan, found, *found.recordings[0])
    else:
        line = _without_execution(plan, found)
    if _has_parts(found) and _is_in_doubt(found):
        line += " Some recorded outputs may be out of date: look for the warnings below."
    return line


def _warn_of_earlier_runs(page: Page) -> None:
    """Warn, above the first cell of a run, if its outputs rest on an earlier one."""
    for job, result in page.survey.runs:
        first = job.steps[0].number
        if result.outage:
            page.add_note(first, Note(OUTAGE.format(date=result.date[:10]), is_warning=True))
        if result.outdated:
            names = first_few([posixpath.basename(name) for name in result.outdated])
            page.add_note(first, Note(OUTDATED_FILE.format(names=names), is_warning=True))


def _is_in_doubt(found: Survey) -> bool:
    """Return True if any recorded output of the page may be out of date."""
    return any(
        freshness.problem or audit.diverged or changes_in_words(audit)
        for freshness, audit in found.recordings
    )


def _needs_caveat(freshness: Freshness) -> bool:
    """Return True if a page must tell of this recording even under `provenance = "none"`."""
    recording = freshness.recording
    is_stand_in = bool(recording and recording.evidence == "stand-in")
    return is_stand_in or freshness.is_edited or bool(recording and recording.accepted)


def _mark_parts(page: Page) -> None:
    """Add a note wherever the page changes from run outputs to recorded ones, or back."""
    plan, found = page.plan, page.survey
    recording_index = {}
    for place, (freshness, _) in enumerate(found.recordings):
        for step in freshness.segment.recorded:
            recording_index[step.number] = place
    numbers = []
    for segment in plan.segments:
        numbers += [step.number for step in segment.steps]

    # Each part is the cells of one recording, or with the index None, cells that are run.
    parts = itertools.groupby(numbers, recording_index.get)
    for position, (index, group) in enumerate(parts):
        first, *rest = group
        if index is not None:
            scope = "From here on, outputs" if rest else "The outputs of the next cell"
            page.add_note(first, Note(_of_recording(plan, found, *found.recordings[index], scope)))
        elif position and found.runs:
            page.add_note(first, Note(_of_runs(found, "From here on, outputs again")))


def _warn_of_divergence(page: Page) -> None:
    removals = {step.number: step.removal for step in page.plan.steps}
    for segment, audit in page.survey.audits:
        for cell in audit.diverged or ():
            made = "recorded" if segment.recorded else "saved"
            since = "accepted" if audit.is_accepted else made
            differences = _shown_differences(cell, removals[cell.number], page.outputs.rules)
            if differences:
                page.add_note(cell.number, _of_divergence(differences, cell.causes, made, since))
            else:
                page.add_note(
                    cell.number, Note(UNSHOWN_DIVERGED.format(made=made), is_warning=True)
                )


def _warn_of_recordings(page: Page, with_outputs: Container[int]) -> None:
    """Warn where a recording is not of today's code, or files that it read have changed."""
    for freshness, audit in page.survey.recordings:
        if freshness.problem:
            missing = MISSING_NOTICE.format(state=freshness.state)
            for step in freshness.segment.recorded:
                text = STALE_NOTICE if step.number in with_outputs else missing
                page.add_note(step.number, Note(text, is_warning=True))
        text = _of_changes(audit)
        if text:
            is_partial = not audit.changed_variables
            first = audit.unguarded[0] if is_partial else freshness.segment.recorded[0].number
            page.add_note(first, Note(text, is_warning=True))


def _without_execution(plan: Plan, found: Survey) -> str:
    """Return the line for a page that has neither runs nor recordings."""
    is_saved = plan.policy.mode == "saved"
    shown = "Outputs were saved by the author." if is_saved else "No outputs are shown."
    if found.rehearsed and all(found.rehearsal_of(segment) for segment, _ in found.rehearsed):
        sentence = f"{shown} {_rehearsal(plan, found, found.rehearsed)}"
    elif is_left_to_tests(plan):
        sentence = f"{shown} {what_tests_do(plan, found)}"
    elif is_saved:
        sentence = "Outputs were saved by the author and are not checked."
    elif plan.policy.mode == "none":
        sentence = "This notebook is not run, so it shows no outputs."
    else:
        sentence = "This notebook has no code to run."
    return _with_reason(sentence, plan)


def is_left_to_tests(plan: Plan) -> bool:
    """Return True if pytest and `nbpress run` rehearse the notebook, and a build does not."""
    has_rehearsal = any(segment.rehearsal for segment in plan.segments)
    return has_rehearsal and plan.policy.rehearse_in == "tests"


def what_tests_do(plan: Plan, found: Survey) -> str:
    """Say how the tests are set up. A build cannot know whether they were run, or passed."""
    code = "part of the code" if plan.untested_steps else "the code"
    compares = (
        plan.policy.mode == "saved"
        and setting(plan, found.project.settings) != "ignore"
        and not any(segment.shrinking for segment in plan.segments)
    )
    check = " and compare the outputs" if compares else ""
    return f"The project's tests are set up to run {code}{check}. This build did not run them."


def _of_runs(found: Survey, scope: str) -> str:
    """Say when and where the code ran. A cached run gets the same words, so no page is rebuilt."""
    results = [result for _, result in found.runs]
    versions: dict[str, str] = {}
    for result in results:
        versions |= result.versions
    date = min(result.date for result in results)[:10]
    processors = " and ".join(dict.fromkeys(result.cpu for result in results if result.cpu))
    place = f", on a CPU ({processors})" if processors else ""
    sentence = f"{scope} come from a run of this code on {date}{place}{_with_versions(versions)}."
    if any(result.servers for result in results):
        return f"{sentence} It read from the network on that day."
    if _is_in_doubt(found) or any(result.outdated for result in results):
        return sentence
    return f"{sentence} Nothing that it depends on has changed since."


def _of_recording(
    plan: Plan, found: Survey, freshness: Freshness, audit: Audit, scope: str = "Outputs"
) -> str:
    """Say where and when a recording was made, and what has been checked of it since."""
    recording = freshness.recording
    if not recording:
        return _with_reason(f"{scope} are left out: their recording is {freshness.state}.", plan)
    if recording.evidence == "unverified":
        made = f"were saved by the author, are unverified, and were recorded on {recording.date}"
    elif recording.evidence == "stated":
        made = f"were recorded on {recording.hardware_text}, and added on {recording.date}"
    else:
        made = f"were recorded on {recording.hardware_text}, on {recording.date}"
    sentences = [f"{scope} {made}{_with_versions(recording.versions)}."]
    if freshness.state != "current":
        sentences.append("The recording is out of date.")
    elif freshness.is_edited:
        sentences.append("The code changed after the outputs were made.")
    if recording.accepted:
        sentences.append(
            f"On {recording.accepted} the author accepted them as still right, "
            "without recording again."
        )
    sentences.append(_rehearsal(plan, found, [(freshness.segment, audit)]))
    return _with_reason(" ".join(sentences), plan)


def _rehearsal(plan: Plan, found: Survey, audits: list[tuple[Segment, Audit]]) -> str:
    """Say what the rehearsals of these segments showed."""
    wanted = [segment for segment, _ in audits if segment.rehearsal]
    if not wanted or not all(map(found.rehearsal_of, wanted)):
        if wanted and is_left_to_tests(plan):
            return what_tests_do(plan, found)
        return "The code is not rehearsed: this build did not try it on a CPU."
    segments = [segment for segment, _ in audits]
    results = [result for result in map(found.rehearsal_of, segments) if result]
    date = min(result.date for result in results)[:10]
    if any(result.outage for result in results):
        return (
            "The code is not rehearsed: it reads from the network, and failed when this site was "
            f"built. It last ran on a CPU on {date}."
        )

    untested = plan.untested_steps
    if not plan.is_only_rehearsed:
        recorded = {step.number for segment in segments for step in segment.recorded}
        untested = [step for step in untested if step.number in recorded]
    rehearsed = "partly rehearsed" if untested else "rehearsed"
    size = ", with settings for a test" if any(segment.shrinking for segment in segments) else ""
    if any(result.servers for result in results):
        # By now the server may give something else, or be gone.
        sentence = f"The code was {rehearsed} on a CPU on {date}{size}, reading from the network"
        sentence += ": it ran there"
    else:
        sentence = f"The code is {rehearsed} on a CPU by the build{size}: it still runs there"

    return _with_outcome(sentence, plan, audits)


def _with_outcome(sentence: str, plan: Plan, audits: list[tuple[Segment, Audit]]) -> str:
    """End the sentence about the rehearsals with whether they gave the same results."""
    is_accepted = any(audit.is_accepted for _, audit in audits)
    then = "when the outputs were accepted" if is_accepted else "then"
    if any(audit.diverged for _, audit in audits):
        return f"{sentence}, but its results are not what they were {then}."
    cell_count = 0
    for segment, _ in audits:
        cell_count += sum(step.is_recorded for step in segment.rehearsal)
    not_compared = sum(len(audit.not_compared) for _, audit in audits)
    if plan.policy.mode == "none" or not_compared == cell_count:
        return f"{sentence}."
    if not_compared or any(any(audit.partly_compared.values()) for _, audit in audits):
        return f"{sentence}, with the same results as {then} wherever they can be compared."
    return f"{sentence}, with the same results as {then}."


def _shown_differences(cell: DivergedCell, removal: Removal, rules: Rules) -> list[Difference]:
    """Return how the outputs that the page shows have diverged, without the removed ones."""
    if removal.is_whole:
        return []
    then = [run for run in (cell.baseline.outputs, cell.baseline.second) if run is not None]
    if all(removal.remaining(run) == run for run in (*then, *cell.rehearsals)):
        return cell.differences
    old = [Run(removal.remaining(run)) for run in then]
    new = [Run(removal.remaining(run)) for run in cell.rehearsals]
    return compare(old, new, rules).differences


def _of_divergence(differences: list[Difference], causes: list[str], made: str, since: str) -> Note:
    """Return the warning above a diverged cell.

    `made` is "recorded" or "saved". `since` is the same word, or "accepted".
    """
    worst = differences[0]
    is_picture = isinstance(worst, PictureDifference)
    outcome = "draws another picture" if is_picture else "gives another result"
    text = (
        f"The {made} output below may be out of date. Tried on a CPU, the same code now "
        f"{outcome} than it did when the output was {since}."
    )
    if isinstance(worst, TextDifference) and worst.moves:
        # A phone shows only the start of a long line of the diff.
        text += f" The number that moved most is {moves.with_size(worst)}."
    if causes:
        text += f" What changed in between: {first_few(causes, 5)}."
    texts: list[Difference] = [d for d in differences if isinstance(d, TextDifference)]
    drawn = (d.new for d in differences if isinstance(d, PictureDifference))
    pictures = tuple(picture.data_uri for picture in drawn if picture)
    diff = excerpt(texts).diff if texts else ""
    return Note(text, is_warning=True, detail=diff, pictures=pictures)


def _of_changes(audit: Audit) -> str:
    changes = ", and ".join(changes_in_words(audit))
    if not changes:
        return ""
    return f"Recorded outputs may be out of date: since the recording, {changes}."


def _with_versions(versions: dict[str, str]) -> str:
    named = [f"{name} {versions[name]}" for name in sorted(versions) if name != "python"]
    if "python" in versions:
        named.insert(0, f"Python {versions['python']}")
    return f", with {', '.join(named)}" if named else ""


def _with_reason(sentence: str, plan: Plan) -> str:
    return f"{sentence} {plan.policy.reason.strip()}".rstrip()
