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
        run: pip install -e . -r docs/requirements.txt
      - uses: actions/cache/restore@v5
        id: cache
        with:
          path: .nbpress-cache
          key: nbpress-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nbpress-

      - name: Compare the outputs
        if: github.event_name == 'pull_request'
        env:
          BASE: origin/${{ github.base_ref }}
          # Only in the run that adding the label starts, so never for a later push.
          APPROVED: ${{ github.event.action == 'labeled' && github.event.label.name == 'outputs approved' }}
        run: |
          status=0
          nbpress diff "$BASE" --markdown --html changes.html >> "$GITHUB_STEP_SUMMARY" || status=$?
          # 1 means that outputs changed. 2 means that they could not be compared.
          if [ "$status" = 1 ] && [ "$APPROVED" = true ]; then status=0; fi
          exit "$status"
      - uses: actions/upload-artifact@v6
        if: always() && hashFiles('changes.html')
        with: { name: changes, path: changes.html }
      - name: Test the notebooks # No label excuses one that fails.
        if: success() || failure()
        run: nbpress run
      - uses: actions/cache/save@v5
        if: always() && steps.cache.outcome == 'success'
        with:
          path: .nbpress-cache
          key: ${{ steps.cache.outputs.cache-primary-key }}
