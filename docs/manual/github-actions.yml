name: Notebooks
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  notebooks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - name: Install the project, nbpress and pytest
        run: pip install -e . -r docs/requirements.txt pytest

      # Any earlier cache will do: nbpress checks each entry before it uses it.
      - uses: actions/cache@v4
        with:
          path: .nbpress-cache
          key: nbpress-${{ github.sha }}
          restore-keys: nbpress-

      - name: Test the notebooks
        run: pytest --nbpress
      - name: Build the site from those runs
        run: sphinx-build -W docs docs/_build/html

      - name: Show the outputs that changed
        if: github.event_name == 'pull_request'
        env:
          PUBLISHED: https://mylib.readthedocs.io/en/latest/
        # Exit status 1 only says that an output differs.
        run: nbpress diff "$PUBLISHED" docs/_build/html --markdown >> "$GITHUB_STEP_SUMMARY" || [ $? = 1 ]
