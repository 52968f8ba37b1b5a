/* Words with a shell's quoting. Nothing is expanded. */
#ifndef BASE_WORDS_H
#define BASE_WORDS_H

#include "base/buffer.h"

struct words {
    char **items;        /* ends with NULL */
    char *storage;       /* of their text */
    char shell_operator; /* the first unquoted character that only a shell gives a meaning, or 0 */
};

/* False if a quote is not closed. Free the words either way. */
bool words_split(struct words *words, const char *line);
void words_free(struct words *words);

/* Appends one word so that a shell reads it back. */
void words_quote(struct buffer *out, struct text word);

#endif
