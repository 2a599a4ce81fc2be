name: Notebooks on pre-releases
on:
  schedule: [{ cron: "17 3 * * *" }]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  upgrades:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: { python-version: "3.13" }
      - name: Install
        run: pip install -e . -r docs/requirements.txt
      - name: Build the site as it is
        run: sphinx-build docs docs/_build/html
      - name: Upgrade
        run: pip install --upgrade --pre numpy scipy pandas matplotlib
      - name: Compare the outputs
        run: nbpress diff docs/_build/html --markdown --html changes.html >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: always() && hashFiles('changes.html')
        with: { name: changes, path: changes.html }
