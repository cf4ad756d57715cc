# Each target makes its own virtual environment. They need only Python 3.15 or newer.
PYTHON ?= python3

.PHONY: demo test test-compiled lint bench bundle clean

demo: .venv-demo/installed
	.venv-demo/bin/streamnb demo $(ARGS)

# Many tests wait for servers, so three at a time suit even two cores.
PYTEST = .venv-test/bin/python -m pytest --numprocesses=3 --dist=loadgroup

test: .venv-test/installed
	$(PYTEST) $(ARGS)

# The same tests, with a compiled wheel ahead of the checkout on Python's path.
test-compiled: .venv-test/installed
	rm -rf build
	STREAMNB_COMPILE=1 .venv-test/bin/python -m pip wheel --quiet --no-deps --wheel-dir build .
	.venv-test/bin/python -m zipfile --extract build/*.whl build/compiled
	STREAMNB_TEST_COMPILED=1 PYTHONSAFEPATH=1 PYTHONPATH="$(CURDIR)/build/compiled" \
		$(PYTEST) --override-ini="pythonpath=build/compiled ." $(ARGS)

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
	rm -rf .venv-* build

.PRECIOUS: .venv-%/installed
.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --editable ".[$*]"
	touch $@
