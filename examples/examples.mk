# The examples, and `make demo`. Those in C++ and CUDA are built when their compilers are there.

EXAMPLES := daemon deadlock phases held_together batches stages
ifneq ($(shell command -v $(CXX) 2>/dev/null),)
EXAMPLES += indexer indexer_old
endif
ifneq ($(shell command -v $(NVCC) 2>/dev/null),)
EXAMPLES += pinning pin_regression paying device_printf kernels
endif

.PHONY: examples demo
examples: $(EXAMPLES:%=$(BUILD)/examples/%)

$(BUILD)/examples/%: examples/%.c common/benchline.h
	@mkdir -p $(@D)
	$(call brief,CC) $(CC) -O2 -g -Wall -Wextra -pthread -Icommon -o $@ $<

$(BUILD)/examples/indexer $(BUILD)/examples/indexer_old: examples/indexer.cc
	@mkdir -p $(@D)
	$(call brief,CXX) $(CXX) -O2 -g -Wall -Wextra $(if $(filter %_old,$@),-DOLD) -o $@ $<

$(BUILD)/examples/%: examples/%.cu common/benchline.h
	@mkdir -p $(@D)
	$(call brief,NVCC) $(NVCC) -O2 -g -Icommon -o $@ $<

demo: all $(BUILD)/examples/phases
	$(LAUNCHER) -o $(BUILD)/demo.jsonl --phase '^== (\w+)' $(BUILD)/examples/phases
	@echo
	$(LAUNCHER) --report $(BUILD)/demo.jsonl --timeline
