/* C++ and Rust's older names are demangled by libstdc++, opened at run time, where it is installed.
 * Rust's newer ones are a path of components, each after its length. */
#include "base/names.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdlib.h>

#define RUST_HASH "::h0123456789abcdef"
#define ANONYMOUS "(anonymous namespace)::"
#define SYMBOL_MAX 4096

static char *demangle(const char *symbol)
{
    static bool tried;
    static char *(*function)(const char *, char *, size_t *, int *);
    if (strncmp(symbol, "_Z", 2) != 0)
        return NULL;
    if (!tried) {
        void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
        function = library ? dlsym(library, "__cxa_demangle") : NULL;
        tried = true;
    }
    return function ? function(symbol, NULL, NULL, &(int){0}) : NULL;
}

static bool skip(const char **at, const char *word)
{
    bool found = !strncmp(*at, word, strlen(word));
    *at += found ? strlen(word) : 0;
    return found;
}

/* Each N stands for one component after the first. Generic arguments follow the last. */
static void put_rust_path(struct buffer *out, const char *at)
{
    size_t wanted = 1;
    for (at += *at == 'I'; at[0] == 'N' && at[1]; at += 2 + (at[2] == 'I'))
        wanted++;
    bool plain = *at == 'C'; /* a method has the path of its type in between */
    for (size_t start = out->size; *at && (wanted || !plain);) {
        char *name;
        size_t length = strtoul(at, &name, 10);
        if (*at == 's' || *at == 'B') { /* a number that tells equal names apart, or points back */
            at = strchrnul(at, '_');
        } else if (!isdigit((unsigned char)*at)) {
            at += *at == 'N' && at[1] ? 2 : 1;
        } else {
            name += *name == '_';
            length = strnlen(name, length);
            buffer_printf(out, "%s%.*s", out->size > start && length ? "::" : "", (int)length,
                          name);
            at = name + length;
            wanted--;
        }
    }
}

static void put_rust_unescaped(struct buffer *out, const char *at, const char *end)
{
    static const char *const ESCAPES[][2] = {
        {"_$LT$", "<"}, {"$LT$", "<"},   {"$GT$", ">"},  {"$u20$", " "}, {"$RF$", "&"},
        {"$C$", ","},   {"_$u7b$", "{"}, {"$u7b$", "{"}, {"$u7d$", "}"}, {"..", "::"}};
    while (at < end) {
        size_t i = 0;
        while (i < COUNT_OF(ESCAPES) && !skip(&at, ESCAPES[i][0]))
            i++;
        if (i < COUNT_OF(ESCAPES))
            buffer_puts(out, ESCAPES[i][1]);
        else
            buffer_putc(out, *at++);
    }
}

/* Keeps what stands outside all brackets, from the last space before the parameters. */
static void put_bare(struct buffer *out, const char *at)
{
    size_t start = out->size;
    bool after_parameters = false;
    for (int depth = 0; *at;) {
        const char *word = at;
        if (!depth && skip(&at, "operator")) {
            at += skip(&at, "()") ? 0 : strcspn(at, "(");
            buffer_append(out, word, (size_t)(at - word));
        } else if (!depth && skip(&at, "{lambda")) {
            buffer_puts(out, "{lambda}");
            depth++;
        } else if (!skip(&at, ANONYMOUS)) {
            char c = *at++;
            after_parameters = !depth && (c == '(' || c == ':') ? c == '(' : after_parameters;
            if (strchr("<([{", c))
                depth++;
            else if (strchr(">)]}", c))
                depth -= depth > 0;
            else if (!depth && !after_parameters && c == ' ')
                out->size = start;
            else if (!depth && !after_parameters)
                buffer_putc(out, c);
        }
    }
}

void names_readable(struct buffer *out, struct text symbol)
{
    char *name = text_copy((struct text){symbol.data, min_size(symbol.size, SYMBOL_MAX)});
    char *demangled = demangle(name);
    const char *text = demangled ? demangled : name;
    const char *hash = strrchr(text, ':');
    size_t start = out->size;
    if (!strncmp(text, "_R", 2) && isupper((unsigned char)text[2]))
        put_rust_path(out, text + 2);
    else if (hash && hash > text && hash[1] == 'h' &&
             strspn(hash + 2, "0123456789abcdef") == strlen(RUST_HASH) - 3)
        put_rust_unescaped(out, text, hash - 1);
    else if (demangled)
        put_bare(out, text);
    else
        buffer_append(out, text, strcspn(text, "."));
    if (out->size == start)
        buffer_puts(out, name);
    free(demangled);
    free(name);
}
