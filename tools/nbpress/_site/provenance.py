"""The sentences that tell a reader where outputs come from."""

from __future__ import annotations

from nbpress._kernel.job import Result
from nbpress._plan import Plan, Segment
from nbpress._recordings.freshness import Verdict

STALE_NOTICE = "This output may not come from the code shown: its recording is out of date."
MISSING_NOTICE = "No output is shown: the recording of this cell is {state}."


def without_execution(plan: Plan) -> str:
    if plan.policy.mode == "saved":
        sentence = "Outputs were saved by the author and are not checked."
    elif plan.policy.mode == "none":
        sentence = "This notebook is not run, so it shows no outputs."
    else:
        sentence = "This notebook has no code to run."
    return _with_reason(sentence, plan)


def of_runs(results: list[Result], scope: str = "Outputs") -> str:
    versions = {name: version for result in results for name, version in result.versions.items()}
    date = min(result.date for result in results)[:10]
    return f"{scope} come from a run of this code on {date}{_with_versions(versions)}."


def of_recording(plan: Plan, verdict: Verdict, scope: str = "Outputs") -> str:
    recording = verdict.recording
    if not recording:
        return _with_reason(f"{scope} are left out: their recording is {verdict.state}.", plan)
    if recording.evidence == "unverified":
        made = f"were saved by the author, are unverified, and were recorded on {recording.date}"
    elif recording.evidence == "stated":
        made = f"were recorded on {recording.hardware_text}, and added on {recording.date}"
    else:
        made = f"were recorded on {recording.hardware_text}, on {recording.date}"
    sentences = [f"{scope} {made}{_with_versions(recording.versions)}."]
    if verdict.state != "current":
        sentences.append("The recording is out of date.")
    elif verdict.is_edited:
        sentences.append("The code changed after the outputs were made.")
    sentences.append(f"The code is {rehearsal_text(verdict.segment)}.")
    return _with_reason(" ".join(sentences), plan)


def rehearsal_text(segment: Segment) -> str:
    if not segment.rehearsal:
        return "not rehearsed"
    return (
        f"{'' if segment.rehearsal == segment.replay else 'partly '}rehearsed on a CPU by the build"
    )


def _with_versions(versions: dict[str, str]) -> str:
    ordered = sorted(versions.items(), key=lambda item: (item[0] != "python", item[0]))
    named = [f"{'Python' if name == 'python' else name} {version}" for name, version in ordered]
    return f", with {', '.join(named)}" if named else ""


def _with_reason(sentence: str, plan: Plan) -> str:
    return f"{sentence} {plan.policy.reason.strip()}".rstrip()
