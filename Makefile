# make              builds build/weir, and installs nothing
# make demo         runs examples/earthquakes
# make demo-kafka   runs examples/kafka on a broker of its own
# make install      installs under PREFIX (/usr/local) and DESTDIR; `make uninstall` removes that
# make deb          builds a Debian package in build/
#
# make test         runs the tests with AddressSanitizer and UBSan, then some with ThreadSanitizer. It needs only apt,
#                   pip and Maven. ARGS='-k kafka' goes to pytest, here and in the other test-* tasks
# make test-peers   runs the S3 tests on MinIO, those of memory_limit on the release build, then test-librdkafka.
#                   It needs micromamba, mamba or conda, to fetch MinIO from conda-forge, or its path in MINIO
# make test-librdkafka
#                   runs the Kafka tests on other versions of librdkafka than the system's
# make test-release runs the conformance cases and the tests of memory_limit on the release build
# make test-threads runs every end-to-end test with ThreadSanitizer, those on MinIO too; ARGS replaces them
# make test-quick   runs the unit tests and the pipeline conformance cases
# make test-spark   runs every test against Apache Spark, of which `make test` has a sample
# make fuzz         runs each libFuzzer target for ten minutes; ARGS goes to tests/fuzz/run.py
# make soak         runs every point of the durability sweeps, a long simulation, and bench/soak.py
#
# make lint         checks format, gcc's and clang's warnings, clang-tidy, the include order, Python and shell
# make format       rewrites the sources as lint wants them
# make docs         rewrites the generated pages of docs/
# make clean
#
# make bench        times weir beside Spark, on files and on Kafka; with ARGS='--no-spark yahoo', only bench/bench.py
# make bench-kafka  times weir on Kafka, beside bare librdkafka and Spark; ARGS goes to bench/kafka.py
# make bench-variants, make bench-growth
#                   time the workloads on input of other shapes, and with more threads or more input
# make bench-files  measures the files source on folders of many files; ARGS goes to bench/files.py
# make bench-scale  measures memory and state at large sizes; ARGS goes to bench/scale.py
# make bench-hot-keys
#                   times each stateful step on one key, in memory and spilled; ARGS goes to bench/hot_keys.py
# make bench-connectors, make bench-service
#                   measure Delta, PostgreSQL and S3 (on MinIO), and the daemon itself; ARGS names measurements
# make bench-trickle
#                   measures the files and bytes that ten rows a second leave in a day
#
# The demos, tests, lint and benchmarks first install what they need, through scripts/setup.
# CI (.ci/run) runs lint, test, test-peers and test-release.
# MODE=test builds build/test/ with sanitizers and crash points.

MODE ?= release
JOBS ?= $(shell nproc)
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(JOBS)
endif
MAKEFLAGS += --no-print-directory --no-builtin-rules

FOLDERS := core config state engine connectors daemon
LIBRARIES := $(shell sed -n 's/^build .* library://p' scripts/packages.txt)

ifeq ($(MODE),release)
OUT := build
MODE_FLAGS := -O2 -g -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection -fPIE
MODE_LDFLAGS := -pie -Wl,-z,relro,-z,now
else ifeq ($(MODE),lint)
OUT := build/lint
# Some warnings come only from the optimiser, which the tests can do without.
MODE_FLAGS = $(if $(filter tests/%,$<),-O0,-O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2) -Werror -DWEIR_TEST_BUILD
else ifeq ($(MODE),clang)
OUT := build/clang
override CC := clang
# clang's warnings come from its front end, so optimising would only take longer. Unlike MODE=lint, this compiles the
# release side of each `#ifdef WEIR_TEST_BUILD`.
MODE_FLAGS := -O0 -Werror
else ifeq ($(MODE),threads)
OUT := build/threads
MODE_FLAGS := -O1 -g1 -fsanitize=thread -DWEIR_TEST_BUILD
MODE_OBJECTS := $(OUT)/obj/tests/threads/c11_threads.o
else ifeq ($(MODE),fuzz)
OUT := build/fuzz
CC := clang
# clang's check of pointer arithmetic objects to NULL + 0, which is how an empty array ends.
MODE_FLAGS := -O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize=pointer-overflow -fno-sanitize-recover=all
else
OUT := build/$(MODE)
# The tests start weir thousands of times, and relocating UBSan's messages took much of each start. To get a message in
# place of the trap, build with CFLAGS=-fno-sanitize-undefined-trap-on-error.
MODE_FLAGS := -O1 -g1 -fsanitize=address,undefined -fsanitize-undefined-trap-on-error -fno-sanitize-recover=all \
	-fno-omit-frame-pointer -DWEIR_TEST_BUILD
MODE_LDFLAGS := -no-pie
MODE_OBJECTS := $(OUT)/obj/tests/sanitizers/options.o
endif

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla -Wundef \
	-Wno-format-nonliteral -Wno-missing-field-initializers
# Fused multiply-add would change results in the last digit.
LANGUAGE := -std=c11 -D_GNU_SOURCE -I. -pthread -ffp-contract=off
# The compiler searches the folder for its architecture by itself.
LIBRARY_CFLAGS := $(filter-out -I/usr/include/%-linux-gnu,$(shell pkg-config --cflags $(LIBRARIES) 2>/dev/null))
# Warnings in other people's headers are not ours to mend.
LIBRARY_CFLAGS := $(patsubst -I%,-isystem %,$(LIBRARY_CFLAGS))
ALL_CFLAGS = $(LANGUAGE) $(MODE_FLAGS) $(WARNINGS) $(LIBRARY_CFLAGS) $(CPPFLAGS) $(CFLAGS)
LIBS := $(shell pkg-config --libs $(LIBRARIES) 2>/dev/null) -lm
# A library from PKG_CONFIG_PATH must be found at run time too, or the system's older one would silently take its place.
RUN_PATHS := $(patsubst -L%,-Xlinker -rpath=%,$(filter-out -L/usr/lib/%-linux-gnu -L/usr/lib/%-linux-gnu/,$(filter -L%,$(LIBS))))
LINK = $(CC) $(ALL_CFLAGS) $(MODE_LDFLAGS) -Wl,--as-needed $(LDFLAGS) $(RUN_PATHS) -o $@ $^ $(LIBS)

C_FILES := $(sort $(shell find $(FOLDERS) tests bench -name '*.[ch]'))
SOURCES := $(filter-out daemon/main.c tests/% bench/% %.h,$(C_FILES))
OBJECTS := $(SOURCES:%.c=$(OUT)/obj/%.o)
UNIT_TESTS := $(patsubst tests/%.c,$(OUT)/%,$(wildcard tests/unit/*_test.c))
FUZZ_TARGETS := $(patsubst tests/fuzz/%.c,build/fuzz/targets/%,$(wildcard tests/fuzz/*.c))
TEST_TOOLS := $(patsubst tests/%.c,$(OUT)/%,$(wildcard tests/tools/*.c))
BENCH_TOOLS := $(patsubst bench/%.c,$(OUT)/bench-tools/%,$(wildcard bench/*.c))

## Building

$(OUT)/weir: $(OUT)/obj/daemon/main.o $(MODE_OBJECTS) $(OUT)/libweir.a
	@echo "LD $@"
	@$(LINK)

$(OUT)/libweir.a: $(OBJECTS) $(OUT)/sources.txt
	@rm -f $@
	@$(AR) qcsT $@ $(OBJECTS)

$(OUT)/obj/%.o: %.c $(OUT)/flags.txt
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# json_read.c asks the processor before it calls this.
ifneq ($(findstring x86_64,$(shell $(CC) -dumpmachine)),)
$(OUT)/obj/core/json/json_lockstep.o: private ALL_CFLAGS += -mavx2 -mbmi -mbmi2
endif

# Only this object knows the commit, so a new commit compiles nothing else.
$(OUT)/obj/daemon/main.o: $(OUT)/commit.txt
$(OUT)/obj/daemon/main.o: private ALL_CFLAGS += -DWEIR_COMMIT='"$(shell cat $(OUT)/commit.txt)"'

# START_TEST defines a static variable, which is unused unless add_tests registers the test.
$(OUT)/obj/tests/unit/%.o: private ALL_CFLAGS += -Werror=unused-variable

$(OUT)/unit/%: $(OUT)/obj/tests/unit/%.o $(OUT)/obj/tests/unit/main.o $(MODE_OBJECTS) $(OUT)/libweir.a
	@mkdir -p $(@D)
	@$(LINK) $(shell pkg-config --libs check)

$(OUT)/tools/%: $(OUT)/obj/tests/tools/%.o $(MODE_OBJECTS) $(OUT)/libweir.a
	@mkdir -p $(@D)
	@$(LINK)

# A weir whose list of steps is this test's own.
$(OUT)/tools/weir_with_timers: $(OUT)/obj/tests/tools/weir_with_timers.o $(OUT)/obj/daemon/main.o $(MODE_OBJECTS) \
	$(OUT)/libweir.a
	@mkdir -p $(@D)
	@$(LINK)

# Without sanitizers, so that it serves any build.
$(OUT)/disk_shim.so: tests/durability/disk_shim.c
	@$(CC) $(LANGUAGE) $(WARNINGS) -O1 -U_FORTIFY_SOURCE -shared -fPIC -o $@ $<

$(OUT)/targets/%: $(OUT)/obj/tests/fuzz/%.o $(OUT)/libweir.a
	@mkdir -p $(@D)
	@$(LINK) -fsanitize=fuzzer

$(OUT)/bench-tools/%: $(OUT)/obj/bench/%.o
	@mkdir -p $(@D)
	@$(LINK)

# These files change only when their text does, so that new flags, a deleted source or a new commit cause a rebuild.
remember = mkdir -p $(@D) && echo '$(1)' | cmp -s - $@ || echo '$(1)' >$@
$(OUT)/flags.txt: always
	@scripts/setup --check build
	@$(call remember,$(ALL_CFLAGS) $(LDFLAGS))
$(OUT)/sources.txt: always
	@$(call remember,$(SOURCES))
$(OUT)/commit.txt: always
	@$(call remember,$(shell scripts/describe-commit))

test-programs: $(OUT)/weir $(UNIT_TESTS) $(TEST_TOOLS) $(OUT)/disk_shim.so
	@:

# The fuzz targets are compiled but not linked, because that takes libFuzzer.
everything: test-programs $(BENCH_TOOLS) $(patsubst %.c,$(OUT)/obj/%.o,$(filter %.c,$(C_FILES)))
	@:

## Tasks. Each builds in a second make, which sees the packages that the set-up installed.

TASKS := install uninstall deb demo demo-kafka test test-peers test-librdkafka test-release test-threads test-quick \
	test-spark lint format bench bench-kafka bench-files bench-scale bench-hot-keys bench-variants bench-growth bench-connectors \
	bench-service bench-soak bench-trickle fuzz soak docs clean
# More processes than cores, because tests spend half their time waiting.
PYTEST = PYTHONDONTWRITEBYTECODE=1 build/venv/test/bin/python -m pytest -q -n $$(($(JOBS) + 2)) --dist worksteal
# Between them, these reach every kind of thread and lock. The long sweeps among them reach no more.
THREAD_TESTS := $(patsubst %,tests/e2e/test_%.py,backlog overlap delta_backlog stateful_model reload monitoring files_sink formats delta_merge \
	delta_thinning call s3_files kafka_source real_time) -k "not crash_point and not pages_through and not several_rounds"
# The Kafka tests on librdkafka $(1). The long sweeps of crashes test weir rather than the library, so once is enough.
# The rest mostly wait, so they get still more processes.
test_on_librdkafka = folder=$$(tests/fetch-librdkafka $(1)) && echo "With librdkafka $(1):" && \
	LD_LIBRARY_PATH=$$folder LIBRDKAFKA_VERSION=$(1) $(PYTEST) -n $$(($(JOBS) + 6)) tests/e2e/test_kafka_*.py \
	-k 'not crash_point and not kills $(2)' $(ARGS)

demo:
	@scripts/setup build
	@$(MAKE) MODE=release
	@rm -rf build/demo
	build/weir run --available-now --flush examples/earthquakes/earthquakes.yaml
	build/weir run --available-now --log-level error examples/earthquakes/table.yaml

demo-kafka:
	@scripts/setup broker
	@$(MAKE) MODE=release
	@examples/kafka/demo.sh

test:
	@scripts/setup test
	@$(MAKE) MODE=test test-programs
	@$(PYTEST) -m '(sample or not spark) and not peers and not resident' $(ARGS)
	@$(if $(ARGS),,$(MAKE) test-threads ARGS='-m "not peers" $(THREAD_TESTS)')

# MinIO comes first, so that a machine that cannot get it says so before anything is built.
test-peers:
	@tests/fetch-minio >/dev/null
	@scripts/setup test
	@$(MAKE) MODE=test test-programs
	@$(PYTEST) -m '(sample or not spark) and peers and not resident' $(ARGS)
	@$(if $(ARGS),,$(MAKE) test-threads ARGS='-m peers $(THREAD_TESTS)')
	@$(if $(ARGS),,$(MAKE) test-release ARGS='-m peers')
	@$(if $(ARGS),,$(MAKE) test-librdkafka)

# Beside the system's: one whose position runs ahead after an end-of-partition event, and the newest. No other test can
# run during a restart of the broker, so the first has none of those, and the second only the shorter one.
test-librdkafka:
	@scripts/setup test
	@$(MAKE) MODE=test test-programs
	@$(call test_on_librdkafka,2.8.0,and not outlasts_the_broker and not broker_restart)
	@$(call test_on_librdkafka,2.16.0,and not outlasts_the_broker)

test-release:
	@scripts/setup test
	@$(MAKE) MODE=release
	@WEIR=build/weir $(PYTEST) -m 'not peers' tests/conformance tests/memory $(ARGS)

test-threads:
	@scripts/setup test
	@$(MAKE) MODE=test test-programs
	@$(MAKE) MODE=threads
	@WEIR=build/threads/weir $(PYTEST) $(or $(ARGS),tests/e2e)

test-quick:
	@scripts/setup test
	@$(MAKE) MODE=test test-programs
	@$(PYTEST) tests/unit tests/conformance/test_conformance.py::test_pipeline $(ARGS)

# One process, so that one JVM serves all.
test-spark:
	@scripts/setup test
	@$(MAKE) MODE=test test-programs
	@$(PYTEST) -n 0 -m spark tests/spark $(ARGS)

fuzz:
	@scripts/setup test
	@scripts/setup fuzz
	@$(MAKE) MODE=fuzz $(FUZZ_TARGETS)
	@PYTHONPATH=tests/e2e build/venv/test/bin/python -B tests/fuzz/run.py $(ARGS)

soak:
	@WEIR_THOROUGH=1 $(MAKE) test ARGS=tests/durability
	@$(MAKE) bench-soak

lint:
	@scripts/setup lint
	@clang-format --dry-run --Werror $(C_FILES)
	@scripts/check_includes.py
	@shellcheck .ci/run scripts/setup scripts/describe-commit tests/fetch-librdkafka tests/fetch-minio tests/kafka-broker \
		$(wildcard packaging/deb/p*) $(shell find bench examples packaging scripts tests -name '*.sh')
	@build/venv/lint/bin/ruff check --quiet
	@build/venv/lint/bin/ruff format --check --quiet
	@build/venv/lint/bin/mypy
	@$(MAKE) MODE=clang --keep-going --output-sync everything
	@$(MAKE) MODE=lint --keep-going --output-sync lint-c

format:
	@scripts/setup lint
	@clang-format -i $(C_FILES)
	@build/venv/lint/bin/ruff check --quiet --fix-only
	@build/venv/lint/bin/ruff format --quiet

bench:
	@scripts/setup bench
	@$(MAKE) MODE=release
	PYTHONPATH=tests/conformance/tools build/venv/bench/bin/python bench/bench.py --weir build/weir $(ARGS)
	@$(if $(ARGS),,$(MAKE) bench-kafka)

bench-kafka:
	@scripts/setup bench
	@$(MAKE) MODE=release build/weir build/bench-tools/bare_kafka build/bench-tools/latency_probe
	PYTHONPATH=tests/conformance/tools build/venv/bench/bin/python bench/kafka.py $(ARGS)

bench-variants bench-growth bench-files bench-scale bench-hot-keys:
	@scripts/setup bench
	@$(MAKE) MODE=release
	build/venv/bench/bin/python bench/$(subst -,_,$(@:bench-%=%)).py --weir build/weir $(ARGS)

PREFIX ?= /usr/local
INSTALL_SCRIPT = PREFIX='$(PREFIX)' DESTDIR='$(if $(DESTDIR),$(abspath $(DESTDIR)))' packaging/install.sh

install:
	@$(MAKE) MODE=release
	@$(INSTALL_SCRIPT) install build/weir

uninstall:
	@$(INSTALL_SCRIPT) uninstall

deb:
	@scripts/setup deb
	@$(MAKE) MODE=release
	@packaging/deb/build.sh build/weir build

# These use the tests' servers and libraries.
bench-connectors bench-service bench-soak bench-trickle:
	@scripts/setup test
	@$(MAKE) MODE=release
	PYTHONPATH=tests/tools build/venv/test/bin/python bench/$(subst -,_,$(@:bench-%=%)).py --weir build/weir $(ARGS)

docs:
	@$(MAKE) $(OUT)/weir
	$(OUT)/weir reference >docs/reference.md
	$(OUT)/weir reference functions >docs/functions.md

clean:
	rm -rf build

lint-c: $(patsubst %.c,$(OUT)/tidy/%.ok,$(filter %.c,$(C_FILES)))
	@echo "lint passed"

# The object file stands for the source and every header that it includes.
$(OUT)/tidy/%.ok: $(OUT)/obj/%.o .clang-tidy
	@mkdir -p $(@D)
	@clang-tidy --quiet $*.c -- $(LANGUAGE) $(LIBRARY_CFLAGS) -DWEIR_TEST_BUILD -DWEIR_COMMIT='""' \
		>$@.log 2>&1 || { cat $@.log; false; }
	@mv $@.log $@

# `make clean test` means one after the other; the second make is still parallel.
ifneq ($(filter $(TASKS),$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
.PHONY: $(TASKS) test-programs everything lint-c always
.SECONDARY:
.DELETE_ON_ERROR:
-include $(shell find $(OUT)/obj -name '*.d' 2>/dev/null)
