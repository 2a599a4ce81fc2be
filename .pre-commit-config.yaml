# The hooks of .pre-commit-hooks.yaml, run from the working tree instead of from a release.
repos:
  - repo: local
    hooks:
      - id: nbpress-sync
        name: nbpress sync
        entry: uv run --frozen nbpress sync
        language: system
        files: ^(docs|notebooks)/.*\.(ipynb|md)$
        require_serial: true
      - id: nbpress-lint
        name: nbpress lint
        entry: uv run --frozen nbpress lint
        language: system
        files: ^(docs|notebooks)/.*\.(ipynb|md)$
        require_serial: true
      - id: nbpress-check
        name: nbpress check
        entry: uv run --frozen nbpress check
        language: system
        pass_filenames: false
        always_run: true
