# The demo and the tests share the dev profile, which is optimised, so the code is built once.

.PHONY: demo test install lint snapshots soak fuzz torch bench package setup

DEMO := target/demo

# Repairs a copy of an example, then checks the result.
demo: setup
	cargo build --locked
	rm -rf $(DEMO) && mkdir -p $(DEMO) && cp examples/matmul.cu $(DEMO)
	cargo run --locked --quiet -- $(DEMO)/matmul.cu --write
	cargo run --locked --quiet -- $(DEMO)/matmul.cu

test: lint
	cargo test --locked --no-fail-fast
	tests/shapes/judge --count 11 --at-least 8

# Puts a release build in Cargo's bin folder.
install: setup
	cargo install --locked --path .

package: setup
	cargo build --locked --release
	scripts/package target/release/cufix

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
	shellcheck .ci/run scripts/*
	flake8 --max-line-length 125 tests/shapes/judge tests/shapes/*.py tests/shapes/oracle/run bench/compare
	cargo clippy --locked --all-targets -- -D warnings

# The prover against the simulator, on many more generated kernels than the tests take, and all of candle.
soak: setup
	KERNELS=5000 cargo test --locked --test prover -- --nocapture
	cargo test --locked --test candle -- --ignored

# The property tests of the parsers and the rewriter, on many more damaged texts.
fuzz: setup
	ROUNDS=200000 cargo test --locked --lib --test properties fuzz_

snapshots: setup
	UPDATE_SNAPSHOTS=1 cargo test --locked --test corpus

setup:
	scripts/setup
