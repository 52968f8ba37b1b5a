/* C++ and Rust's older names are demangled by libstdc++, opened at run time, where it is installed.
 * Rust's newer ones are read in rust_names.c. */
#include "symbols/names.h"

#include <dlfcn.h>
#include <stdlib.h>

#define FORTRAN_MODULE "_MOD_"
#define RUST_HASH "::h0123456789abcdef"
#define ANONYMOUS "(anonymous namespace)::"
#define SYMBOL_MAX 4096

char *names_demangle(const char *symbol)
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
    bool found = starts_with(*at, word);
    *at += found ? strlen(word) : 0;
    return found;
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

/* Whether the keyword starts here, rather than a part of a name such as linear_operator. */
static bool is_operator(const char *at, bool follows_word)
{
    return !follows_word && skip(&at, "operator") && !is_in_word(*at);
}

/* Keeps what stands outside all brackets, from the last space before the parameters. */
static void put_bare(struct buffer *out, const char *at)
{
    size_t start = out->size;
    bool after_parameters = false;
    for (int depth = 0; *at;) {
        const char *word = at;
        if (!depth && is_operator(at, out->size > start && is_in_word(out->data[out->size - 1]))) {
            skip(&at, "operator");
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

/* Rust's older names hold dots of their own, in pairs. */
struct text names_stem(struct text symbol)
{
    for (size_t at = 1; at < symbol.size; at++) {
        bool paired =
            symbol.data[at - 1] == '.' || (at + 1 < symbol.size && symbol.data[at + 1] == '.');
        if (symbol.data[at] == '@' || (symbol.data[at] == '.' && !paired))
            return (struct text){symbol.data, at};
    }
    return symbol;
}

void names_readable(struct buffer *out, struct text symbol)
{
    char *name = text_copy((struct text){symbol.data, min_size(symbol.size, SYMBOL_MAX)});
    name[names_stem(text_of(name)).size] = '\0';
    char *demangled = names_demangle(name);
    const char *text = demangled ? demangled : name;
    const char *hash = strrchr(text, ':');
    const char *in_module = strncmp(text, "__", 2) ? NULL : strstr(text + 2, FORTRAN_MODULE);
    size_t start = out->size;
    if (starts_with(text, "_R") && isupper((unsigned char)text[2]))
        rust_names_put(out, text + 2);
    else if (hash && hash > text && hash[1] == 'h' &&
             strspn(hash + 2, "0123456789abcdef") == strlen(RUST_HASH) - 3)
        put_rust_unescaped(out, text, hash - 1);
    else if (demangled)
        put_bare(out, text);
    else if (in_module)
        buffer_printf(out, "%.*s::%s", (int)(in_module - text - 2), text + 2,
                      in_module + strlen(FORTRAN_MODULE));
    if (out->size == start)
        buffer_puts(out, name);
    free(demangled);
    free(name);
}
