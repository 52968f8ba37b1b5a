/* Rewrites the instructions that a patch replaces, so that they can run elsewhere. */
#ifndef SOURCES_TIMING_MOVING_H
#define SOURCES_TIMING_MOVING_H

#include "base/core.h"
#include "common/plan.h"

/* `code` starts with a function of `size` bytes, and goes on past it. Fills in the patch's code and
 * distances, or returns a refusal. */
const char *moving_write(struct patch *patch, struct text code, size_t size);

#endif
