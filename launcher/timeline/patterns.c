/* Matching of lines, without their colour codes and a trailing carriage return. */
#include "timeline/patterns.h"

#include <regex.h>
#include <stdio.h>

#include "base/utf8.h"

/* glibc would take \d for the letter, and so never match what its writer meant. */
static void translate(struct buffer *out, struct text expression)
{
    size_t set_start = 0; /* where the members of the open bracket expression start; else 0 */
    for (size_t i = 0; i < expression.size; i++) {
        char c = expression.data[i];
        char next = (char)(i + 1 < expression.size ? expression.data[i + 1] : '\0');
        if (c == '\\' && next == 'd') {
            buffer_puts(out, set_start ? "0-9" : "[0-9]");
            i++;
            continue;
        }
        if (c == '\\' && set_start && (next == 'w' || next == 's')) {
            buffer_puts(out, next == 'w' ? "[:alnum:]_" : "[:space:]");
            i++;
            continue;
        }
        buffer_putc(out, c);
        if (c == '\\' && next && !set_start)
            buffer_putc(out, expression.data[++i]);
        else if (c == '[' && !set_start)
            set_start = i + 1 + (next == '^');
        else if (c == ']' && set_start && i > set_start && expression.data[i - 1] != ':')
            set_start = 0;
    }
}

bool patterns_add(struct patterns *patterns, struct text expression, char *problem, size_t capacity)
{
    if (!expression.size) {
        snprintf(problem, capacity, "it is empty");
        return false;
    }
    struct buffer translated = {0};
    translate(&translated, expression);
    regex_t compiled;
    int error = regcomp(&compiled, buffer_string(&translated), REG_EXTENDED);
    buffer_free(&translated);
    if (error)
        regerror(error, &compiled, problem, capacity);
    else
        buffer_append(&patterns->compiled, &compiled, sizeof compiled);
    return !error;
}

struct text patterns_match(struct patterns *patterns, struct text line)
{
    if (!patterns_any(patterns))
        return (struct text){0};
    line = utf8_strip_escapes(line, &patterns->plain);
    line.size -= line.size && line.data[line.size - 1] == '\r';
    patterns->subject.size = 0;
    buffer_put(&patterns->subject, line);
    const char *subject = buffer_string(&patterns->subject);

    buffer_each (const regex_t, pattern, &patterns->compiled) {
        regmatch_t matches[2];
        /* Asking for no positions is several times faster, and most lines do not match. */
        if (regexec(pattern, subject, 0, NULL, 0) != 0 || regexec(pattern, subject, 2, matches, 0))
            continue;
        regmatch_t name = matches[matches[1].rm_eo > matches[1].rm_so];
        return (struct text){subject + name.rm_so, (size_t)(name.rm_eo - name.rm_so)};
    }
    return (struct text){0};
}

void patterns_free(struct patterns *patterns)
{
    buffer_each (regex_t, pattern, &patterns->compiled)
        regfree(pattern);
    buffer_free(&patterns->compiled);
    buffer_free(&patterns->plain);
    buffer_free(&patterns->subject);
}
