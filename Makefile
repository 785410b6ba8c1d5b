# Each target installs what it needs: uv into .tools unless it is on the PATH, the rest into .venv.
PYTHON ?= python3
UV ?= $(shell command -v uv || echo .tools/uv/bin/uv)
RUN = $(UV) run --locked

.PHONY: demo test lint wheel uv

demo: uv
	$(RUN) --no-dev typolith demo

test: uv
	$(RUN) pytest -n auto --maxprocesses 4 --dist loadfile

lint: uv
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

wheel: uv
	$(UV) build

uv:
	@command -v $(UV) >/dev/null || { $(PYTHON) -m venv .tools/uv && .tools/uv/bin/pip install --quiet uv; }
