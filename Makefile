PYTHON ?= python3
BIN := .venv/bin
EXTENSION := $(wildcard labextension/*.json labextension/src/* labextension/starters/* labextension/style/* \
	workbench/core/language/*.txt workbench/notebook/static/explorer.*)
# uv does not trust the system's certificates unless asked to, as pip behind a company proxy does.
INSTALL := $(BIN)/uv pip install --quiet --native-tls --python $(BIN)/python --reinstall-package kernel-workbench

.PHONY: lab test lint bench clean

lab: .venv/.lab
	$(BIN)/workbench lab notebooks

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

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

# An editable install copies the built JupyterLab extension, so it is redone when that changes.
.venv/.lab: pyproject.toml $(EXTENSION) | $(BIN)/uv
	$(INSTALL) --editable '.[lab]'
	touch $@

.venv/.dev: pyproject.toml $(EXTENSION) | $(BIN)/uv
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/.lab

labextension/node_modules: labextension/package-lock.json
	cd labextension && npm ci --ignore-scripts --no-audit --no-fund
	touch $@
