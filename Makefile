PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint gpu

install: .venv/installed

.venv/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,onnx,serve,spacy]"
	touch $@

demo: install
	$(BIN)/python examples/demo.py

test: install
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal

gpu: install
	$(BIN)/python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'torch sees no GPU.')"
	$(BIN)/python -m pytest tests/test_gpu.py --numprocesses 4
	$(BIN)/python -m benchmarks.speed.methods --device cuda

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
