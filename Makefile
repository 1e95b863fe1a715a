# Every target sets up what it needs, inside the checkout. docs/development.md describes them.

PYTHON ?= python3
# The Python that .venv is pinned for, and the oldest that a cluster may have.
NEWEST := $(shell cat .python-version)
OLDEST = 3.10
ARGS ?=

# Use the pinned PySpark, not a Spark that the shell happens to point at.
unexport SPARK_HOME SPARK_CONF_DIR SPARK_REMOTE PYSPARK_DRIVER_PYTHON

# $(call within,ENVIRONMENT,JAVA) starts a command in that environment, on that Java.
within = JAVA_HOME="$(CURDIR)/.tools/$(2)" PATH="$(CURDIR)/$(1)/bin:$$PATH" PYSPARK_PYTHON="$(CURDIR)/$(1)/bin/python"
RUN = $(call within,.venv,java)
# The slowest first, for `make --jobs`.
PLATFORMS = lake daily spark35 connect serverless cluster yarn install browser

.PHONY: help setup java java17 demo test lint format dist bench pins clean test-platforms $(PLATFORMS:%=test-%)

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
	.venv/bin/mypy $(AS_OLDEST) spark_eval
	npx --yes --package typescript@7.1.2 tsc --noEmit --allowJs --checkJs --strict --target es2022 spark_eval/report/templates/report.js

format: .venv/.installed ## Fix what ruff can
	.venv/bin/ruff check --fix-only .
	.venv/bin/ruff format .

dist: .venv/.installed ## Build the wheel and dist/spark_eval.zip
	.venv/bin/python -m build --wheel --no-isolation
	.venv/bin/python scripts/build_zip.py dist/spark_eval.zip

bench: setup .venv-rivals/.installed ## Time the product against its alternatives and targets
	$(RUN) python -m benchmarks $(ARGS)

test-platforms: $(PLATFORMS:%=test-%) ## Run the end-to-end tests on every platform

test-spark35: .venv-spark35/newer/.installed java java17 dist
	$(call within,.venv-spark35,java17) SPARK_EVAL_NEWER_LIBRARIES="$(CURDIR)/$(<D)" \
	  pytest tests/platforms/spark tests/platforms/oldest tests/submit/test_spark_submit.py $(ARGS)

test-lake: .venv-spark41/.installed java17
	$(call within,.venv-spark41,java17) pytest tests/platforms/lake $(ARGS)

test-connect test-cluster: test-%: setup
	$(RUN) SPARK_EVAL_PLATFORM=$* pytest tests/platforms/spark $(ARGS)

test-daily test-serverless test-yarn test-install test-browser: test-%: setup
	$(RUN) pytest tests/platforms/$* $(ARGS)

pins: ## Pin requirements/*.in again (needs uv); ARGS=--upgrade moves to the newest versions
	$(call pin,dev,$(NEWEST))
	$(call pin,spark41,$(NEWEST))
	$(call pin,spark35,$(OLDEST))
	uv pip compile requirements/client.in $(PINNING) --python-version $(OLDEST) --output-file requirements/client.txt

clean: ## Remove the environments and everything built
	rm -rf .venv .venv-* .tools build dist .mypy_cache .pytest_cache .ruff_cache

java:
	@$(PYTHON) scripts/find_java.py .tools/java 25

# Spark runs on Java 25 from 4.2 on.
java17:
	@$(PYTHON) scripts/find_java.py .tools/java17 17

# The machine's own, also behind pyenv; else conda-forge's.
.tools/python$(OLDEST):
	@mkdir -p .tools
	found=$$(PYENV_VERSION=$(OLDEST) $(@F) -c 'import sys; print(sys.executable)' 2>/dev/null) || { \
	  micromamba create --yes --quiet --prefix $@-env --override-channels --channel conda-forge python=$(OLDEST) && \
	  found=$(@F)-env/bin/python; } && ln -sf "$$found" $@

# Finds calls that the oldest Python's standard library lacks. The other libraries' types need a newer one.
AS_OLDEST = --config-file= --cache-dir=.mypy_cache/oldest --python-version=$(OLDEST) --no-site-packages --ignore-missing-imports

PINNING = --universal --quiet --no-header --no-annotate $(ARGS)
pin = uv pip compile pyproject.toml requirements/$(1).in --extra report --extra empc $(PINNING) \
  --python-version $(2) --output-file requirements/$(1).txt

# $(call install,PYTHON,VERSION) fills the target's environment from the first prerequisite.
# Only tomli's source is pure Python, which the zip needs.
define install
@$(1) -c 'import sys; sys.exit(sys.version_info < ($(subst .,$(comma),$(2))))' || { echo "$(@D) needs Python $(2). Name one: make PYTHON=/path/to/python"; exit 1; }
test -x $(@D)/bin/pip || $(1) -m venv $(@D)
$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --no-binary tomli --requirement $<
$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation --editable .
@touch $@
endef
comma = ,

.venv/.installed: requirements/dev.txt pyproject.toml
	$(call install,$(PYTHON),$(NEWEST))

.venv-spark41/.installed: requirements/spark41.txt pyproject.toml
	$(call install,$(PYTHON),$(NEWEST))

.venv-spark35/.installed: requirements/spark35.txt pyproject.toml | .tools/python$(OLDEST)
	$(call install,$$(realpath $|),$(OLDEST))

.venv-spark35/newer/.installed: requirements/client.txt .venv-spark35/.installed
	rm -rf $(@D)
	.venv-spark35/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --no-compile --target $(@D) --requirement $<
	@touch $@

.venv-rivals/.installed: requirements/rivals.in | .tools/python$(OLDEST)
	$$(realpath $|) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@
