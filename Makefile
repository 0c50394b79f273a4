# Where tools/setup puts PostgreSQL, and where the tests and benchmarks look for it.
RBENCH_TOOLS ?= /var/tmp/rbench-tools-$(shell id -u)
export RBENCH_TOOLS

PREFIX ?= /usr/local
BUILT := $(or $(CARGO_TARGET_DIR),target)/release/rbench
BINARY ?= $(BUILT)
bin = $(DESTDIR)$(PREFIX)/bin
share = $(DESTDIR)$(PREFIX)/share
# What `rbench --generate` makes, and its place below share/.
GENERATED = man:man/man1/rbench.1 bash:bash-completion/completions/rbench \
	zsh:zsh/site-functions/_rbench fish:fish/vendor_completions.d/rbench.fish

.PHONY: demo build install uninstall test bench lint
.PHONY: check-portable check-install check-mpi check-slurm check-kubernetes

# A short benchmark on a temporary server.
demo:
	@tools/setup demo
	cargo build --release --locked
	PATH="$$PATH:$$RBENCH_TOOLS/pg18/bin" cargo run --release --locked --quiet -- \
		--temp-server -q -s 4 -c 4 -j 2 -T 5

build: $(BUILT)

# A rule for the file, so that `sudo make install` after `make build` needs no cargo.
$(BUILT): Cargo.toml Cargo.lock $(shell find src grammar scripts -type f)
	cargo build --release --locked
	@touch $@

# With PGBENCH_LINK=yes, also under the name pgbench.
install: $(filter $(BUILT),$(BINARY))
ifeq ($(PGBENCH_LINK),yes)
	@if [ -e "$(bin)/pgbench" ] || [ -L "$(bin)/pgbench" ]; then \
		[ "$$(readlink "$(bin)/pgbench")" = rbench ] || \
		{ echo "$(bin)/pgbench is another program: choose another PREFIX" >&2; exit 1; }; fi
endif
	umask 022 && mkdir -p "$(bin)"
	install -m 755 "$(BINARY)" "$(bin)/rbench"
	set -e; umask 022; for item in $(GENERATED); do file="$(share)/$${item#*:}"; \
		mkdir -p "$${file%/*}"; "$(bin)/rbench" --generate "$${item%%:*}" >"$$file"; done
ifeq ($(PGBENCH_LINK),yes)
	ln -sf rbench "$(bin)/pgbench"
endif

uninstall:
	if [ "$$(readlink "$(bin)/pgbench")" = rbench ]; then rm "$(bin)/pgbench"; fi
	rm -f "$(bin)/rbench"
	for item in $(GENERATED); do rm -f "$(share)/$${item#*:}"; done

# The tests often wait, so even two cores have room for six at once.
RUST_TEST_THREADS ?= 6
test:
	@tools/setup test
	RUST_TEST_THREADS=$(RUST_TEST_THREADS) cargo test --locked

# rbench beside pgbench 18.
bench:
	@tools/setup test
	cargo bench --locked --bench side_by_side

lint:
	@tools/setup lint
	cargo fmt --check
	cargo check --locked
	cargo clippy --locked --all-targets -- -D warnings
	shellcheck -x tools/* .ci/run deploy/slurm.sbatch

# A benchmark with timers, on the code that systems other than Linux get.
check-portable:
	@tools/setup demo
	PATH="$$PATH:$$RBENCH_TOOLS/pg18/bin" cargo run --locked --quiet --features portable -- \
		--temp-server -q -S -c 4 -j 2 -T 1 -R 200 --threshold 'tps>100' --threshold 'failures<1'

# The rest are slow, or need root or large programs, so CI leaves them out.
check-install:
	@tools/setup install
	tools/check-install

check-mpi check-slurm: check-%:
	@tools/setup $*
	cargo build --locked
	tools/$@ "$(or $(CARGO_TARGET_DIR),target)/debug/rbench"

check-kubernetes:
	@tools/setup kubernetes
	tools/check-kubernetes
