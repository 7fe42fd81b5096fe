# The hooks use the tools in .venv, so they have the versions that `make lint` has.
repos:
  - repo: local
    hooks:
      - id: ruff
        name: ruff
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy src
        language: system
        files: ^src/
        pass_filenames: false
      - id: import-linter
        name: import layers
        entry: .venv/bin/lint-imports
        language: system
        files: ^src/
        pass_filenames: false
      - id: chapters
        name: executed chapters are current
        entry: .venv/bin/pytest --quiet tests/book/test_committed_chapters.py
        language: system
        files: ^(notebooks|book/chapters)/
        pass_filenames: false
