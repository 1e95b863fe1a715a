# Every target sets up what it needs, inside the checkout. docs/development.md describes them.

PYTHON ?= python3
# The old NumPy and pandas of .venv-spark35 and .venv-nannyml have no builds for a later Python.
PYTHON_3_11 ?= python3.11
ARGS ?=

# Use the pinned PySpark, not a Spark that the shell happens to point at.
unexport SPARK_HOME SPARK_CONF_DIR SPARK_REMOTE PYSPARK_DRIVER_PYTHON

# $(call within,ENVIRONMENT,JAVA) starts a command in that environment, on that Java.
within = JAVA_HOME="$(CURDIR)/.tools/$(2)" PATH="$(CURDIR)/$(1)/bin:$$PATH" PYSPARK_PYTHON="$(CURDIR)/$(1)/bin/python"
RUN = $(call within,.venv,java)
# The slowest first, for `make --jobs`.
PLATFORMS = lake daily spark35 newest connect cluster yarn install pinned browser

.PHONY: help setup java demo test lint format dist bench pins clean test-platforms $(PLATFORMS:%=test-%)

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1:/p' Makefile | awk -F: '{printf "%-16s%s\n", $$1, $$2}'

setup: .venv/.installed java ## Make .venv and find or install Java

demo: setup ## Make churn data, evaluate it and show the result
	@$(RUN) spark-eval demo $(ARGS)

test: setup ## Run the tests on local Spark, in two processes
	$(RUN) pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/.installed ## Check style, formatting and types
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

format: .venv/.installed ## Fix what ruff can
	.venv/bin/ruff check --fix-only .
	.venv/bin/ruff format .

dist: .venv/.installed ## Build the wheel and dist/spark_eval.zip
	.venv/bin/python -m build --wheel --no-isolation
	.venv/bin/python scripts/build_zip.py dist/spark_eval.zip

bench: setup .venv-nannyml/.installed ## Time the engine against its targets
	$(RUN) python -m benchmarks $(ARGS)

test-platforms: $(PLATFORMS:%=test-%) ## Run the end-to-end tests on every platform

test-spark35: .venv-spark35/.installed java
	@$(PYTHON) scripts/find_java.py .tools/java17 17
	$(call within,.venv-spark35,java17) pytest tests/platforms/spark tests/submit $(ARGS)

test-pinned: setup
	$(RUN) pytest tests/platforms/spark --ignore tests/platforms/spark/test_store.py $(ARGS)

test-newest: .venv-newest/.installed java
	$(call within,.venv-newest,java) pytest tests/platforms/spark tests/submit $(ARGS)

test-connect test-cluster: test-%: setup
	$(RUN) SPARK_EVAL_PLATFORM=$* pytest tests/platforms/spark $(ARGS)

test-daily test-yarn test-install test-lake test-browser: test-%: setup
	$(RUN) pytest tests/platforms/$* $(ARGS)

pins: ## Pin requirements/*.in again (needs uv); ARGS=--upgrade moves to the newest versions
	for name in dev spark35 newest; do \
	  uv pip compile pyproject.toml requirements/$$name.in --extra report --extra empc --universal --quiet \
	    --python-version 3.11 --no-header --no-annotate --output-file requirements/$$name.txt $(ARGS) || exit; \
	done

clean: ## Remove the environments and everything built
	rm -rf .venv .venv-* .tools build dist .mypy_cache .pytest_cache .ruff_cache

java:
	@$(PYTHON) scripts/find_java.py .tools/java 17 21

# $(call install,VARIABLE) fills the target's environment from the first prerequisite, on the Python that VARIABLE names.
define install
@$($(1)) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { echo "$(@D) needs Python 3.11+. Name one: make $(1)=/path/to/python"; exit 1; }
test -x $(@D)/bin/pip || $($(1)) -m venv $(@D)
$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --requirement $<
$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation --editable .
@touch $@
endef

.venv/.installed: requirements/dev.txt pyproject.toml
	$(call install,PYTHON)

.venv-newest/.installed: requirements/newest.txt pyproject.toml
	$(call install,PYTHON)

.venv-nannyml/.installed: requirements/nannyml.in
	$(PYTHON_3_11) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

.venv-spark35/.installed: requirements/spark35.txt pyproject.toml
	$(call install,PYTHON_3_11)
