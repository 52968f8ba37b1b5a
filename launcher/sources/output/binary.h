/* Tells binary output from text. */
#ifndef SOURCES_OUTPUT_BINARY_H
#define SOURCES_OUTPUT_BINARY_H

#include "base/core.h"

/* Output is judged in blocks of up to this size, each by its start. */
#define BINARY_BLOCK_BYTES ((size_t)(4 * KIB))

/* A doubtful block is taken for the same kind as the one before it. */
bool binary_judge(struct text block, bool after_binary);

#endif
