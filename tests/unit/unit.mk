# The unit tests, which tests/cases/test_unit.py runs, and the fuzzers.

TESTED_OBJECTS := $(filter-out %/launcher/main.o,$(LAUNCHER_OBJECTS))
UNIT_SOURCES := $(wildcard tests/unit/*.c)
UNIT_PROGRAMS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 60
FUZZERS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_BUILD = $(BUILD)/fuzz
FUZZ_FLAGS = -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

.PHONY: test-programs fuzz
test-programs: $(UNIT_PROGRAMS)

$(UNIT_PROGRAMS): $(BUILD)/unit/%: $(BUILD)/obj/launcher/tests/unit/%.o $(TESTED_OBJECTS)
	@mkdir -p $(@D)
	$(call brief,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -ldl

# Each fuzzer's corpus, and any input that fails, stay under $(FUZZ_BUILD).
fuzz:
	$(MAKE) BUILD=$(FUZZ_BUILD) CC=$(FUZZ_CC) CFLAGS='$(FUZZ_FLAGS)' \
		$(FUZZERS:%=$(FUZZ_BUILD)/fuzzers/%)
	mkdir -p $(FUZZERS:%=$(FUZZ_BUILD)/corpus/%) $(FUZZ_BUILD)/corpus/elf
	cp $(FUZZ_BUILD)/obj/launcher/common/hooks.o /bin/true $(FUZZ_BUILD)/corpus/elf
	$(CC) -O2 -o $(FUZZ_BUILD)/corpus/elf/starts tests/targets/timed/starts.c
	for name in $(FUZZERS); do \
		$(FUZZ_BUILD)/fuzzers/$$name -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
			-verbosity=0 -print_final_stats=1 -artifact_prefix=$(FUZZ_BUILD)/$$name- \
			$(FUZZ_BUILD)/corpus/$$name $$(find tests/fuzz -path "*/seeds/$$name") || exit; \
	done

$(BUILD)/fuzzers/%: $(BUILD)/obj/launcher/tests/fuzz/%.o $(TESTED_OBJECTS)
	@mkdir -p $(@D)
	$(call brief,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -o $@ $^ -ldl

.PRECIOUS: $(BUILD)/obj/launcher/%.o
-include $(wildcard $(BUILD)/obj/launcher/tests/*/*.d)
