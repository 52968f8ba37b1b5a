/* Function names as people write them. */
#ifndef SYMBOLS_NAMES_H
#define SYMBOLS_NAMES_H

#include "base/buffer.h"

/* Appends a symbol as `prover::commit`: demangled, and without return type,
 * parameters, template arguments, Rust's hash or a suffix such as .cold. */
void names_readable(struct buffer *out, struct text symbol);

/* A C++ symbol in full, or NULL. Free it. */
char *names_demangle(const char *symbol);

/* A symbol without a version, or what the compiler adds for a clone or a piece: .isra.0, .cold. */
struct text names_stem(struct text symbol);

#endif
