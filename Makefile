PYTHON ?= python3
BACKEND ?= hip
BIN := .venv/bin
NATIVE := $(wildcard dmabench/include/* dmabench/native/*.* dmabench/native/*/* kernels/*.* kernels/*/*)
SHORT_TABLE := rows-million halo-x-pack fill-rgb-pitched small-box

.PHONY: run test lint evidence

run: .venv/installed
	$(BIN)/dmabench check
	$(BIN)/dmabench bench $(addprefix --only ,$(SHORT_TABLE))

# The tests start hundreds of processes, which may be barred from caching bytecode themselves.
test: .venv/installed
	$(BIN)/python -m compileall -q dmabench
	$(BIN)/pytest -q --numprocesses auto --dist worksteal

evidence: .venv/installed
	$(BIN)/python tools/evidence.py $(BACKEND)

lint: .venv/installed
	$(BIN)/pip install -q ruff mypy clang-format "import-linter>=2.18"
	$(BIN)/ruff check . tests/amd/emulate
	$(BIN)/ruff format --check . tests/amd/emulate
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror $(NATIVE) $(wildcard */*.cpp examples/*/*.c* tests/*/*.h tests/*/*.c tests/*/*.cpp tests/amd/*/*.h tests/amd/*/*.cpp)

.venv/installed: pyproject.toml CMakeLists.txt cmake/dmabenchConfig.cmake $(NATIVE)
	$(PYTHON) -m venv .venv
	$(BIN)/python tools/install.py . test
	touch $@
