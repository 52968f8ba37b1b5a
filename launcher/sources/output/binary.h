/* Tells binary output from text. */
#ifndef SOURCES_OUTPUT_BINARY_H
#define SOURCES_OUTPUT_BINARY_H

#include "base/core.h"

/* Output is judged in blocks of up to this size, each by its start. */
#define BINARY_BLOCK_BYTES ((size_t)(4 * KIB))

/* A doubtful block is taken for the same kind as the one before it. */
bool binary_judge(struct text block, bool after_binary);

/* The name of the format that output starts with, if its writers go back to fill in sizes or an
 * index when they can; otherwise NULL. */
const char *binary_needs_seeking(struct text start);

/* Whether text on stderr has a writer's complaint that it cannot seek. */
bool binary_complains(struct text text);

#endif
