# The demo and the tests share the dev profile, so the code is built once. Cargo.toml says which crates it optimises.

.PHONY: demo test test-api test-long install lint snapshots soak fuzz torch bench package wheel test-wheel setup

DEMO := target/demo
CASES := 10000
PROFILE := release
WHEELS := target/wheels
TOOLS := target/tools
PACKAGE := target/api/cufix

# Repairs a copy of an example, then checks the result.
demo: setup
	cargo build --locked
	rm -rf $(DEMO) && mkdir -p $(DEMO) && cp examples/matmul.cu $(DEMO)
	cargo run --locked --quiet -- $(DEMO)/matmul.cu --write
	cargo run --locked --quiet -- $(DEMO)/matmul.cu

test: lint
	cargo test --locked --no-fail-fast
	tests/shapes/judge --count 11 --at-least 8
	$(MAKE) test-api

# The Python package, with links to the dev binary and the machine's clang where the wheel has its own.
test-api: setup
	cargo build --locked
	rm -rf $(PACKAGE) && mkdir -p $(PACKAGE)/_native/bin && cp python/cufix/*.py $(PACKAGE)
	ln -s "$(abspath target/debug/cufix)" $(PACKAGE)/_native/bin/cufix
	ln -s "$$(command -v clang-22 || command -v clang)" $(PACKAGE)/_native/bin/clang-22
	PYTHONPATH=$(dir $(PACKAGE)) python3 -B tests/wheel/test_api.py

# Puts a release build in Cargo's bin folder.
install: setup
	cargo install --locked --path .

package: setup
	cargo build --locked --release
	scripts/package target/release/cufix

wheel: setup $(TOOLS)/wheel/ready
	PATH="$(abspath $(TOOLS))/wheel/bin:$$PATH" python3 -B scripts/wheel/build.py --profile $(PROFILE) --out $(WHEELS)

# Needs root and debootstrap.
test-wheel: wheel
	tests/wheel/in-bare-root $(WHEELS)/cufix-*.whl

$(TOOLS)/wheel/ready: scripts/wheel/requirements.txt | setup
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

# Needs the oclgrind package.
bench: setup
	cargo build --locked --release
	scripts/bench target/release/cufix
	bench/compare target/release/cufix

# Needs PyTorch in the active Python.
torch: setup
	cargo build --locked
	scripts/check-torch target/debug/cufix

lint:
	scripts/setup --tests
	cargo fmt --all --check
	shellcheck .ci/run $$(find scripts -maxdepth 1 -type f) tests/wheel/in-bare-root
	flake8 --max-line-length 125 tests/shapes/judge tests/shapes/*.py tests/shapes/oracle/run bench/compare \
		src/second_opinion/decide.py python scripts tests/wheel
	mypy --strict --cache-dir target/mypy python/cufix scripts/action
	cargo clippy --locked --all-targets -- -D warnings

# The generated tests, on far more cases than `make test` has time for.
test-long: fuzz soak
	cargo test --locked --test candle -- --ignored

# The prover against the simulator, the launch facts against a mock runtime, the patches against ThreadSanitizer.
soak: setup
	KERNELS=5000 cargo test --locked --test prover -- --nocapture
	PROGRAMS=200 cargo test --locked --test hosts generated -- --nocapture
	cargo build --locked
	tests/shapes/judge --count 200

# The property tests, which are among the unit tests and in `properties`.
fuzz: setup
	PROPTEST_CASES=$(CASES) cargo test --locked --lib --test properties

snapshots: setup
	INSTA_UPDATE=always cargo test --locked --test corpus

setup:
	scripts/setup
