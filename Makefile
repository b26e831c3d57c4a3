PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# The tests start hundreds of processes, each of which would otherwise compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo install test test-local test-cluster chaos lint generate bench redis

demo: .venv/has-demo redis
	$(BIN)/python examples/topics/collect.py > examples/topics/documents.jsonl
	rm -rf out/topics
	$(BIN)/swarmrun run examples/topics/swarmrun.yaml --output out/topics
	@echo
	@$(BIN)/swarmrun results out/topics | $(BIN)/python examples/topics/show.py

install: .venv/has-all redis
	@echo "Installed. To put swarmrun on your path: . $(BIN)/activate"

# One after the other, even under make -j: the cluster needs the machine to itself.
test:
	@$(MAKE) --no-print-directory test-local
	@$(MAKE) --no-print-directory test-cluster

test-local: .venv/has-dev redis
	$(BIN)/pytest --ignore tests/cluster --numprocesses auto --dist loadgroup $(ARGS)

test-cluster: .venv/has-dev redis
	$(BIN)/pytest tests/cluster --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

chaos: .venv/has-dev redis
	$(BIN)/python -m tests.chaos $(ARGS)

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: .venv/has-dev
	$(BIN)/python -m swarmrun.manifest.crd > crds/swarmrun.yaml
	cp crds/swarmrun.yaml helm/swarmrun/files/crd.yaml
	$(BIN)/python -m swarmrun.manifest.platform_crds > crds/platform.yaml
	cp crds/platform.yaml helm/swarmrun/files/platform-crds.yaml
	$(BIN)/python -m swarmrun.manifest.json_schema > schemas/swarmrun.schema.json
	$(BIN)/python -m swarmrun.manifest.reference_page > docs/manifest.md

bench: .venv/has-dev .venv/has-bench redis
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

WANTED = . --group $*
.venv/has-all: WANTED = '.[all]'
.venv/has-dev: WANTED = '.[all]' --group dev
.venv/has-%: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt \
		--editable $(WANTED)
	@touch $@

redis: | $(BIN)/uv
	@sh scripts/install-redis.sh
