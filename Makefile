PYTHON ?= python3
BIN := .venv/bin
EXTENSION := $(wildcard labextension/*.json labextension/src/* labextension/starters/* labextension/style/* \
	workbench/core/language/*.txt workbench/notebook/static/explorer.*)

.PHONY: lab test lint bench clean

lab: .venv/.lab
	$(BIN)/workbench lab notebooks --allow-root

test: .venv/.dev
	$(BIN)/pytest $(TESTS)

lint: .venv/.dev labextension/node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cd labextension && npm run lint

bench: .venv/.dev
	$(BIN)/python -m benchmarks $(SUITES) $(if $(DEVICE),--device $(DEVICE))

clean:
	rm -rf .venv labextension/node_modules labextension/lib labextension/dist

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# An editable install copies the built JupyterLab extension, so it is redone when that changes.
.venv/.lab: pyproject.toml $(EXTENSION) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[lab]'
	touch $@

.venv/.dev: pyproject.toml $(EXTENSION) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.lab

labextension/node_modules: labextension/package-lock.json
	cd labextension && npm ci --ignore-scripts --no-audit --no-fund
	touch $@
