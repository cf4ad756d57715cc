# Each target makes its own virtual environment. They need only Python 3.15 or newer.
PYTHON ?= python3

.PHONY: demo test lint bench bundle clean

demo: .venv-demo/installed
	.venv-demo/bin/streamnb demo $(ARGS)

# Many tests wait for servers, so three at a time suit even two cores.
test: .venv-test/installed
	.venv-test/bin/python -m pytest --numprocesses=3 --dist=loadgroup $(ARGS)

lint: .venv-lint/installed
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	.venv-lint/bin/mypy
	.venv-lint/bin/lint-imports

bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks.speed $(ARGS)

bundle:
	$(PYTHON) deploy/bundle.py $(ARGS)

clean:
	rm -rf .venv-*

.PRECIOUS: .venv-%/installed
.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --editable ".[$*]"
	touch $@
