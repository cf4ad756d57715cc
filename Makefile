# Each target makes its own virtual environment. They need only Python 3.15 or newer.
PYTHON ?= python3

# Puts a compiled wheel's files ahead of the checkout on Python's path.
COMPILED = PYTHONSAFEPATH=1 PYTHONPATH="$(CURDIR)/build/compiled:$(CURDIR)"

.PHONY: demo test test-compiled lint bench bundle clean

demo: .venv-demo/installed
	.venv-demo/bin/streamnb demo $(ARGS)

# Many tests wait for servers, so three at a time suit even two cores.
PYTEST = .venv-test/bin/python -m pytest --numprocesses=3 --dist=loadgroup

# The tests start the program hundreds of times, which is quicker from bytecode.
test: .venv-test/installed
	.venv-test/bin/python -m compileall -q streamnb
	$(PYTEST) $(ARGS)

test-compiled: .venv-test/compiled
	STREAMNB_TEST_COMPILED=1 $(COMPILED) $(PYTEST) --override-ini=pythonpath= $(ARGS)

lint: .venv-lint/installed
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	.venv-lint/bin/mypy
	.venv-lint/bin/lint-imports

bench: .venv-bench/compiled
	$(COMPILED) .venv-bench/bin/python -m benchmarks.speed $(ARGS)

bundle:
	$(PYTHON) deploy/bundle.py $(ARGS)

clean:
	rm -rf .venv-* build

.PRECIOUS: .venv-%/installed
.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --editable ".[$*]"
	touch $@

# No such file is made, so this is done each time.
.venv-%/compiled: .venv-%/installed
	rm -rf build
	STREAMNB_COMPILE=1 .venv-$*/bin/python -m pip wheel --quiet --no-deps --wheel-dir build .
	.venv-$*/bin/python -m zipfile --extract build/*.whl build/compiled
	.venv-$*/bin/python -m compileall -q build/compiled
