/* libFuzzer's entry point. `make fuzz` builds and runs each file here. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "tests/unit/check.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size);

#endif
