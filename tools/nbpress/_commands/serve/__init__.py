"""`nbpress serve`: build the site, serve it, and rebuild on each save."""
