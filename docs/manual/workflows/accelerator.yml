name: Record stale notebooks
on:
  schedule: [{ cron: "43 4 * * 1" }]
  workflow_dispatch:
permissions:
  contents: write
  pull-requests: write

jobs:
  record:
    runs-on: [self-hosted, linux] # One with a GPU. For Kaggle, ubuntu-latest will do.
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: { python-version: "3.13" }
      - name: Install # For Kaggle, add `kaggle`.
        run: pip install -e . -r docs/requirements.txt
      - name: Record # For Kaggle, add `--on kaggle`.
        env:
          KAGGLE_API_TOKEN: ${{ secrets.KAGGLE_API_TOKEN }}
        run: nbpress record --stale
      - name: Open a pull request # Also for those that were made before one failed.
        if: success() || failure()
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          changed=$(git status --porcelain --untracked-files=all -- '*recordings/*')
          if [ -z "$changed" ]; then exit 0; fi
          git add '*recordings/*'
          git switch --create "recordings-$GITHUB_RUN_ID"
          git -c user.name=nbpress -c user.email= commit --message "Record the stale notebooks"
          git push --set-upstream origin HEAD
          gh pr create --fill
