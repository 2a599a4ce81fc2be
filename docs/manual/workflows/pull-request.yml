name: Notebook outputs
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  push:
    branches: [main] # Fills the cache that pull requests start from.
permissions:
  contents: read

jobs:
  outputs:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with: { fetch-depth: 0 }
      - uses: actions/setup-python@v6
        with: { python-version: "3.13" }
      - name: Install
        run: pip install -e . -r docs/requirements.txt pytest
      - uses: actions/cache@v5
        with:
          path: .nbpress-cache
          key: nbpress-${{ github.sha }}
          restore-keys: nbpress-

      - name: Compare the outputs
        if: github.event_name == 'pull_request'
        env:
          BASE: origin/${{ github.base_ref }}
          APPROVED: ${{ contains(github.event.pull_request.labels.*.name, 'outputs approved') }}
        run: |
          nbpress diff "$BASE" --markdown --html changes.html >> "$GITHUB_STEP_SUMMARY" ||
            [ "$APPROVED" = true ]
      - uses: actions/upload-artifact@v6
        if: always() && hashFiles('changes.html')
        with: { name: changes, path: changes.html }
      - name: Test the notebooks # No label excuses one that fails.
        if: success() || failure()
        run: pytest --nbpress docs
