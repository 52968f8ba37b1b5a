/* Names that tell GPU kernels apart, though many are instances of one template. */
#ifndef SOURCES_WIRE_KERNEL_NAMES_H
#define SOURCES_WIRE_KERNEL_NAMES_H

#include "base/buffer.h"
#include "base/map.h"

/* Fills an empty buffer with a name such as `prover::ntt<4, Field>`. One that had to be cut, or is
 * a key of `taken`, ends in a hash such as ` #3fa9c1`, which is the same in each run. */
void kernel_name(struct buffer *name, struct text symbol, const struct map *taken);

#endif
