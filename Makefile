# Where tools/setup puts PostgreSQL, and where the tests and benchmarks look for it.
RBENCH_TOOLS ?= /var/tmp/rbench-tools-$(shell id -u)
export RBENCH_TOOLS

.PHONY: demo test bench lint

# A short benchmark on a temporary server.
demo:
	@tools/setup demo
	cargo build --release --locked
	PATH="$$PATH:$$RBENCH_TOOLS/pg18/bin" cargo run --release --locked --quiet -- \
		--temp-server -q -s 4 -c 4 -j 2 -T 5

test:
	@tools/setup test
	cargo test --locked

# rbench beside pgbench 18.
bench:
	@tools/setup test
	cargo bench --locked --bench side_by_side

lint:
	@tools/setup lint
	cargo fmt --check
	cargo check --locked
	cargo clippy --locked --all-targets -- -D warnings
	shellcheck tools/* .ci/run
