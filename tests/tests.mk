# Tests, linters and the benchmark. TEST_ARGS goes to tests/run.py: `make test TEST_ARGS='-k pty'`.

RUN_TESTS = BUILD=$(BUILD) $(PYTHON) tests/run.py
SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: test test-sanitized test-builds test-gpu test-vm bench lint
test: all examples test-programs
	$(RUN_TESTS) cases $(TEST_ARGS)

# The runtimes are linked statically so that tests may give the launcher an LD_PRELOAD.
test-sanitized: all
	SANITIZED=1 $(MAKE) test BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g $(SANITIZERS)' \
		LDFLAGS='-static-libasan -static-libubsan'

test-builds: all
	$(RUN_TESTS) builds --all $(TEST_ARGS)

test-gpu: all examples
	$(RUN_TESTS) gpu --all -j 1 -v $(TEST_ARGS)

test-vm: all
	$(RUN_TESTS) vm --all -j 1 $(TEST_ARGS)

bench: all
	BUILD=$(BUILD) $(PYTHON) tests/bench/bench.py $(BENCH_ARGS)

lint:
	tests/lint.sh

include tests/unit/unit.mk
