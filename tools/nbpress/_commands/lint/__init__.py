"""Find broken links, and rewrite those that stock nbsphinx breaks so that they work anywhere."""
