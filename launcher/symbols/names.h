/* Function names as people write them. */
#ifndef SYMBOLS_NAMES_H
#define SYMBOLS_NAMES_H

#include <ctype.h>

#include "base/buffer.h"

/* Appends a symbol as `prover::commit`: demangled, and without return type,
 * parameters, template arguments, Rust's hash or a suffix such as .cold. */
void names_readable(struct buffer *out, struct text symbol);

/* A C++ symbol in full, or NULL. Free it. */
char *names_demangle(const char *symbol);

/* A symbol without a version, or what the compiler adds for a clone or a piece: .isra.0, .cold. */
struct text names_stem(struct text symbol);

/* Appends the path of one of Rust's newer symbols, given what follows _R; a method's goes through
 * its type. Appends nothing if it cannot be read. */
void rust_names_put(struct buffer *out, const char *symbol);

static inline bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

#endif
