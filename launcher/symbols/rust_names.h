/* Rust's newer symbols, which start with _R. */
#ifndef SYMBOLS_RUST_NAMES_H
#define SYMBOLS_RUST_NAMES_H

#include "base/buffer.h"

/* Appends the path of a symbol, given what follows _R; a method's goes through its type. Appends
 * nothing if it cannot be read. */
void rust_names_put(struct buffer *out, const char *symbol);

#endif
