"""The folders above a copied one. They hold links to the real files beside it.

So "../data" leads where it always does, though nothing there is copied.
"""

from __future__ import annotations

import os

from .ledger import folders_above, link_target, listing
from .places import Places, make_link


def make_place_for(folder: str, places: Places) -> None:
    """Make the folder that will hold the copy of a real one, in the place of any link."""
    for above in reversed(list(folders_above(folder))):
        if _make_folder(places.place(above)):
            _link_entries(above, places)
    if not _make_folder(places.place(folder)):
        _remove_links(places.place(folder), places)  # It lies above a folder that is copied.


def _make_folder(place: str) -> bool:
    """Put an empty folder in the place of a link, or of nothing. Return False if there is one."""
    if link_target(place):
        os.unlink(place)
    elif os.path.isdir(place):
        return False
    os.mkdir(place)
    return True


def _link_entries(folder: str, places: Places) -> None:
    """Fill a real folder's counterpart with a link to each of its entries."""
    for name in listing(folder) or []:
        real = os.path.join(folder, name)
        if ".git" in real.split(os.sep):
            continue  # Through a link, git would change a repository that lies around the project.
        target = real
        if os.path.islink(real):  # A neighbour that is a link to the project must lead to the copy.
            target = places.in_copy(os.path.realpath(real)) or real
        make_link(target, places.place(real))


def _remove_links(folder: str, places: Places) -> None:
    """Remove the links that `_link_entries` put in and below a folder, which is now copied."""
    for name in listing(folder) or []:
        place = os.path.join(folder, name)
        if link_target(place):
            os.unlink(place)
        elif not places.is_in_copy(place):
            _remove_links(place, places)
