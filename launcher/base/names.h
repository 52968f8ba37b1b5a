/* Function names as people write them. */
#ifndef BASE_NAMES_H
#define BASE_NAMES_H

#include "base/buffer.h"

/* Appends a symbol as `prover::commit`: demangled, and without return type,
 * parameters, template arguments, Rust's hash or a suffix such as .cold. */
void names_readable(struct buffer *out, struct text symbol);

#endif
