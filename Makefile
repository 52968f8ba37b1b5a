# benchline. `make` builds into build/, in the layout of an installed tree.
# CC, CPPFLAGS, CFLAGS, LDFLAGS, PREFIX and DESTDIR are honoured. V=1 prints each command.

PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
BUILD ?= build
PYTHON ?= python3
NVCC ?= nvcc

# A recipe that starts with $(call brief,WORD) prints that word and its target in place of its
# command. With V=1 or -s, it is left to make what to print.
SILENT := $(findstring s,$(firstword -$(MAKEFLAGS)))
ifeq ($(filter 1,$(V))$(SILENT),)
brief = @printf '  %-4s %s\n' $(1) $(@:$(BUILD)/%=%);
endif

VERSION := $(shell sed -n 's/^\#define BENCHLINE_VERSION "\(.*\)"/\1/p' launcher/options.h)
BASE_FLAGS = -std=gnu11 -D_GNU_SOURCE -iquote . -Wall -Wextra
LAUNCHER_FLAGS = -iquote launcher
# The shim is loaded into other people's programs, musl ones included. It must not need a
# sanitizer's runtime, glibc's _chk functions or the loader's stack guard, and its symbol versions
# and its assembly do not survive LTO.
SHIM_FLAGS = -DBENCHLINE_SHIM -fPIC -fvisibility=hidden -fno-builtin -fno-stack-protector -fno-lto \
	-fno-sanitize=all -U_FORTIFY_SOURCE
# Only the older hash table gives the number of symbols, which preload/heap/hooks.c needs.
SHIM_LINK = -shared -Wl,--version-script=preload/exports.map,-z,now,-z,nodelete,--hash-style=both

LAUNCHER_SOURCES := $(wildcard launcher/*.c launcher/*/*.c launcher/*/*/*.c common/*.c)
SHIM_SOURCES := $(wildcard preload/*.c preload/*/*.c common/*.c)
LAUNCHER_OBJECTS := $(LAUNCHER_SOURCES:%.c=$(BUILD)/obj/launcher/%.o)
SHIM_OBJECTS := $(SHIM_SOURCES:%.c=$(BUILD)/obj/shim/%.o)

LAUNCHER := $(BUILD)/bin/benchline
SHIM := $(BUILD)/lib/benchline/libbenchline.so
# An option whose hooks an ordinary run must not have gets a variant of the shim. Each word of a
# variant's suffix is a folder of preload/ that the plain shim leaves out.
PARTS := profile heap
VARIANTS := .profile .heap .profile.heap
RUNTIME_FILES := benchline_stdout.rb
INSTALLED := lib/benchline/libbenchline.so $(VARIANTS:%=lib/benchline/libbenchline.so%) \
	$(RUNTIME_FILES:%=lib/benchline/%) include/benchline.h \
	share/man/man1/benchline.1 share/bash-completion/completions/benchline

.PHONY: all install uninstall dist clean
all: $(LAUNCHER) $(INSTALLED:%=$(BUILD)/%)

$(LAUNCHER): $(LAUNCHER_OBJECTS)
	@mkdir -p $(@D)
	$(call brief,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -ldl

LEFT_OUT = $(filter-out $(subst ., ,$(@:$(SHIM)%=%)),$(PARTS))
$(SHIM) $(VARIANTS:%=$(SHIM)%): $(SHIM_OBJECTS) preload/exports.map
	@mkdir -p $(@D)
	$(call brief,LINK) $(CC) $(CFLAGS) $(LDFLAGS) $(SHIM_FLAGS) $(SHIM_LINK) \
		-o $@ $(filter-out $(LEFT_OUT:%=$(BUILD)/obj/shim/preload/%/%),$(SHIM_OBJECTS))

$(BUILD)/obj/launcher/%.o: %.c
	@mkdir -p $(@D)
	$(call brief,CC) $(CC) $(BASE_FLAGS) $(LAUNCHER_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/shim/%.o: %.c
	@mkdir -p $(@D)
	$(call brief,CC) $(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(SHIM_FLAGS) -MMD -MP -c -o $@ $<

# The hook of --time runs between a function and its arguments.
$(BUILD)/obj/shim/preload/timing/hook.o: SHIM_FLAGS += -mgeneral-regs-only

# The page's script and style are assembled into this object with .incbin.
$(BUILD)/obj/launcher/launcher/views/chart/html.o: $(wildcard launcher/views/chart/page/*)

COPY = $(call brief,COPY) mkdir -p $(@D) && cp $< $@
$(RUNTIME_FILES:%=$(BUILD)/lib/benchline/%): $(BUILD)/lib/benchline/%: preload/buffering/runtimes/%
	$(COPY)
$(BUILD)/include/benchline.h: common/benchline.h
	$(COPY)
$(BUILD)/share/man/man1/benchline.1: docs/benchline.1
	$(COPY)
$(BUILD)/share/bash-completion/completions/benchline: launcher/completion.bash
	$(COPY)

ROOT = $(DESTDIR)$(PREFIX)

install: all
	install -D -m 755 $(LAUNCHER) "$(ROOT)/bin/benchline"
	for file in $(INSTALLED); do install -D -m 644 $(BUILD)/$$file "$(ROOT)/$$file" || exit; done

uninstall:
	for file in bin/benchline $(INSTALLED); do rm -f "$(ROOT)/$$file"; done
	rm -rf "$(ROOT)/lib/benchline"

dist:
	@mkdir -p $(BUILD)
	tar -czf $(BUILD)/benchline-$(VERSION).tar.gz --transform 's,^,benchline-$(VERSION)/,' \
		--owner=0 --group=0 --numeric-owner --sort=name --exclude=__pycache__ \
		Makefile $(wildcard *.md LICENSE* .ci) common docs examples launcher preload tests \
		.clang-format .clang-tidy .eslintrc.json .flake8 .gitignore

clean:
	rm -rf $(BUILD)

include examples/examples.mk tests/tests.mk
-include $(LAUNCHER_OBJECTS:.o=.d) $(SHIM_OBJECTS:.o=.d)
