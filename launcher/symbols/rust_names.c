/* Follows the grammar of Rust's v0 mangling, where a letter says what comes next. Generic arguments
 * and traits are read only to get past them: `out` is then NULL. */
#include "symbols/names.h"

#include <stdlib.h>

#define DEPTH_MAX 100
#define DIGITS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct reader {
    const char *start;
    const char *at;
    int depth;
    bool failed;
};

static void read_item(struct reader *reader, struct buffer *out);

static bool skip(struct reader *reader, char letter)
{
    bool found = *reader->at == letter;
    reader->at += found;
    return found;
}

/* In base 62, and ended by an underscore. With no digit it is 0, and otherwise one more. */
static size_t read_number(struct reader *reader)
{
    size_t length = strspn(reader->at, DIGITS);
    size_t value = 0;
    for (size_t i = 0; i < length; i++)
        value = value * strlen(DIGITS) + (size_t)(strchr(DIGITS, *reader->at++) - DIGITS);
    reader->failed |= !skip(reader, '_');
    return value + (length > 0);
}

static void skip_number_after(struct reader *reader, char letter)
{
    if (skip(reader, letter))
        read_number(reader);
}

static struct text read_identifier(struct reader *reader)
{
    skip_number_after(reader, 's');
    skip(reader, 'u'); /* Punycode, which is shown as it is */
    reader->failed |= !isdigit((unsigned char)*reader->at);
    if (reader->failed || skip(reader, '0'))
        return (struct text){0};
    char *name;
    size_t length = strtoul(reader->at, &name, 10);
    name += *name == '_';
    reader->failed |= strnlen(name, length) < length;
    reader->at = name + strnlen(name, length);
    return (struct text){name, (size_t)(reader->at - name)};
}

static void put(struct buffer *out, struct text text)
{
    if (out)
        buffer_put(out, text);
}

static void read_nested(struct reader *reader, struct buffer *out)
{
    char space = *reader->at;
    reader->at += space != '\0';
    read_item(reader, out);
    struct text name = read_identifier(reader);
    put(out, text_of("::"));
    put(out, space == 'C' ? text_of("{{closure}}") : space == 'S' ? text_of("{{shim}}") : name);
}

static void read_earlier(struct reader *reader, struct buffer *out)
{
    size_t here = (size_t)(reader->at - reader->start);
    size_t position = read_number(reader);
    const char *next = reader->at;
    reader->failed |= position >= here;
    if (out && !reader->failed) {
        reader->at = reader->start + position;
        read_item(reader, out);
        reader->at = next;
    }
}

/* Its type, and then hexadecimal digits. */
static void skip_constant(struct reader *reader)
{
    bool has_value = *reader->at != 'p' && *reader->at != 'B';
    read_item(reader, NULL);
    if (has_value)
        read_number(reader);
}

static void skip_list(struct reader *reader)
{
    while (!reader->failed && !skip(reader, 'E')) {
        if (skip(reader, 'L'))
            read_number(reader);
        else if (skip(reader, 'K'))
            skip_constant(reader);
        else
            read_item(reader, NULL);
    }
}

static void skip_signature(struct reader *reader)
{
    skip_number_after(reader, 'G');
    skip(reader, 'U');
    if (skip(reader, 'K') && !skip(reader, 'C'))
        read_identifier(reader);
    skip_list(reader);
    read_item(reader, NULL);
}

/* A `dyn` type, which is shown as its first trait. */
static void read_traits(struct reader *reader, struct buffer *out)
{
    skip_number_after(reader, 'G');
    for (; !reader->failed && !skip(reader, 'E'); out = NULL) {
        if (skip(reader, 'p'))
            read_identifier(reader);
        read_item(reader, out);
    }
    skip_number_after(reader, 'L');
}

static void read_type(struct reader *reader, char letter, struct buffer *out)
{
    static const char *const BASIC['z' - 'a' + 1] = {
        "i8",    "bool", "char", "f64", "str",  "f32",  "_",   "u8", "isize",
        "usize", "_",    "i32",  "u32", "i128", "u128", "_",   "_",  "_",
        "i16",   "u16",  "()",   "...", "_",    "i64",  "u64", "!"};
    if (letter >= 'a' && letter <= 'z') {
        put(out, text_of(BASIC[letter - 'a']));
    } else if (strchr("RQPOSA", letter)) { /* references, pointers, slices and arrays */
        skip_number_after(reader, 'L');
        read_item(reader, out);
        if (letter == 'A')
            skip_constant(reader);
    } else if (letter == 'T') {
        put(out, text_of("tuple"));
        skip_list(reader);
    } else if (letter == 'F') {
        put(out, text_of("fn"));
        skip_signature(reader);
    } else if (letter == 'D') {
        read_traits(reader, out);
    } else {
        reader->failed = true;
    }
}

/* A path or a type. */
static void read_item(struct reader *reader, struct buffer *out)
{
    reader->failed |= !*reader->at || reader->depth == DEPTH_MAX;
    if (reader->failed)
        return;
    reader->depth++;
    char letter = *reader->at++;
    if (letter == 'C') {
        put(out, read_identifier(reader));
    } else if (letter == 'N') {
        read_nested(reader, out);
    } else if (letter == 'B') {
        read_earlier(reader, out);
    } else if (letter == 'I') {
        read_item(reader, out);
        skip_list(reader);
    } else if (strchr("MXY", letter)) { /* an impl: where it stands, its type, and its trait */
        if (letter != 'Y') {
            skip_number_after(reader, 's');
            read_item(reader, NULL);
        }
        read_item(reader, out);
        if (letter != 'M')
            read_item(reader, NULL);
    } else {
        read_type(reader, letter, out);
    }
    reader->depth--;
}

void rust_names_put(struct buffer *out, const char *symbol)
{
    struct reader reader = {symbol, symbol + (*symbol == 'I'), 0, false};
    size_t start = out->size;
    read_item(&reader, out);
    if (reader.failed)
        out->size = start;
}
