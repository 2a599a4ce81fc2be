# `./nox -s rtd` replays this build locally.
version: 2

build:
  os: ubuntu-24.04
  tools:
    python: "3.13"
  jobs:
    post_checkout:
      # Each page shows the date of its last commit, which a shallow clone may not reach.
      - git fetch --unshallow || true
    pre_install:
      # Read the Docs runs `uv sync` without --locked, which would resolve anew in silence.
      - uv lock --check

python:
  install:
    - method: uv
      command: sync
      groups: [docs]

sphinx:
  configuration: docs/conf.py
  fail_on_warning: true

formats: [pdf, epub]
