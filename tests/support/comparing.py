"""Short forms of the comparison, for tests that have one run on the new side."""

from nbpress._compare import Rules, Run, compare
from nbpress._compare.excerpts import excerpt
from support import stream

OLD_DAY, NEW_DAY = "2025-06-02", "2025-08-15"


def changes(old, new, tolerance=1e-3, twin=None):
    """Return the excerpt of what differs, or None. `twin` is a second run of the old side."""
    before = [Run(outputs, OLD_DAY) for outputs in (old, twin) if outputs is not None]
    differences = compare(before, [Run(new, NEW_DAY)], Rules(tolerance)).differences
    return excerpt(differences) if differences else None


def steadiness(old, twin, tolerance):
    return compare([Run(old), Run(twin)], [Run(old)], Rules(tolerance)).steadiness


def printed(*texts, date="", name="stdout"):
    """Return a run for each text."""
    return [Run([stream(text, name)], date) for text in texts]


def shown(**forms):
    names = {"html": "text/html", "plain": "text/plain", "png": "image/png", "svg": "image/svg+xml"}
    data = {names.get(name, name): value for name, value in forms.items()}
    return [{"output_type": "display_data", "data": data, "metadata": {}}]


def edits(comparison):
    return [(edit.old, edit.new) for found in comparison.differences for edit in found.edits]
