/* Splitting and quoting, by the rules of POSIX. */
#include "base/words.h"

#include <ctype.h>
#include <stdlib.h>

#define BLANKS " \t\n"
#define SHELL_OPERATORS "|&;<>$`*"
#define ESCAPABLE_IN_DOUBLE_QUOTES "\"\\$`\n"
#define SAFE_PUNCTUATION "_-+=/.,:@%"

/* Copies one word and its terminator, and moves both cursors on. False if a quote stays open. */
static bool take_word(struct words *words, const char **from, char **to)
{
    char quote = 0;
    const char *c = *from;
    for (; *c && (quote || !strchr(BLANKS, *c)); c++) {
        if (*c == quote) {
            quote = 0;
        } else if (!quote && (*c == '\'' || *c == '"')) {
            quote = *c;
        } else if (*c == '\\' && c[1] && quote != '\'' &&
                   (!quote || strchr(ESCAPABLE_IN_DOUBLE_QUOTES, c[1]))) {
            if (*++c != '\n')
                *(*to)++ = *c;
        } else {
            if (!quote && !words->shell_operator && strchr(SHELL_OPERATORS, *c))
                words->shell_operator = *c;
            *(*to)++ = *c;
        }
    }
    *(*to)++ = '\0';
    *from = c;
    return !quote;
}

/* A backslash before a newline only continues the line. */
static const char *skip_blanks(const char *c)
{
    for (c += strspn(c, BLANKS); c[0] == '\\' && c[1] == '\n';)
        c += 1 + strspn(c + 1, BLANKS);
    return c;
}

bool words_split(struct words *words, const char *line)
{
    size_t room = strlen(line) + 1;
    *words = (struct words){allocate(room * sizeof(char *)), allocate(room), 0};
    char *to = words->storage;
    for (char **item = words->items; *(line = skip_blanks(line)); item++) {
        *item = to;
        if (!take_word(words, &line, &to))
            return false;
    }
    return true;
}

void words_free(struct words *words)
{
    free(words->items);
    free(words->storage);
    *words = (struct words){0};
}

void words_quote(struct buffer *out, struct text word)
{
    bool plain = word.size > 0;
    for (size_t i = 0; i < word.size; i++)
        plain &= isalnum((unsigned char)word.data[i]) || strchr(SAFE_PUNCTUATION, word.data[i]);
    buffer_puts(out, plain ? "" : "'");
    for (size_t i = 0; i < word.size; i++) {
        if (word.data[i] == '\'')
            buffer_puts(out, "'\\'");
        buffer_putc(out, word.data[i]);
    }
    buffer_puts(out, plain ? "" : "'");
}
