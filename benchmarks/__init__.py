"""nbpress against stock nbsphinx and MyST-NB, in one run. Start it with `nox -s bench`."""
