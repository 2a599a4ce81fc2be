- id: nbpress-sync
  name: nbpress sync
  description: Bring the files of Jupytext pairs together.
  entry: nbpress sync
  language: python
  files: \.(ipynb|md|markdown|myst|mystnb|Rmd|qmd|py|jl|R|r)$
  require_serial: true  # Or the two files of a pair could go to different processes.

- id: nbpress-lint
  name: nbpress lint
  description: Find the links that stock nbsphinx breaks.
  entry: nbpress lint
  language: python
  files: \.(ipynb|md|markdown|myst|mystnb|Rmd|qmd|py|jl|R|r)$
  require_serial: true

- id: nbpress-check
  name: nbpress check
  description: Report all that would fail the build and needs no kernel.
  entry: nbpress check
  language: python
  pass_filenames: false  # Any file may be one that a recording watches or a page links to.
  always_run: true
  verbose: true  # Or a passing hook would hide its warnings.
