/* A name matches a symbol as it stands, or its readable form from any `::` on. Demangling is slow,
 * so only the symbols that hold the name's longest word get that far. */
#include "sources/timing/match.h"

#include <stdlib.h>

#include "symbols/names.h"

/* Words of readable names that a mangled one abbreviates, or lacks. */
#define UNSPELLED                                                                                \
    "std allocator basic_string basic_istream basic_ostream basic_iostream operator new delete " \
    "lambda closure shim tuple fn bool char str isize usize i8 i16 i32 i64 i128 u8 u16 u32 u64 " \
    "u128 f32 f64"
#define TYPOS_MAX 2
#define LETTERS_PER_TYPO 4

struct wanted match_prepare(struct text name)
{
    struct wanted wanted = {.name = name};
    for (size_t at = 0, end; at < name.size; at = end + 1) {
        for (end = at; end < name.size && is_in_word(name.data[end]);)
            end++;
        size_t size = min_size(end - at, sizeof wanted.word - 1);
        if (size >= strlen(wanted.word) &&
            !memmem(UNSPELLED, strlen(UNSPELLED), name.data + at, size))
            memcpy(wanted.word, name.data + at, size);
    }
    return wanted;
}

static bool glob(struct text pattern, struct text text, bool any_case)
{
    size_t in_pattern = 0;
    size_t after_star = 0;
    for (size_t at = 0, star_end = 0; at < text.size;) {
        int c = in_pattern < pattern.size ? (unsigned char)pattern.data[in_pattern] : -1;
        if (c == '*') {
            after_star = ++in_pattern;
            star_end = at;
        } else if ((any_case ? tolower(c) : c) == (unsigned char)text.data[at]) {
            in_pattern++;
            at++;
        } else if (after_star) {
            in_pattern = after_star;
            at = ++star_end;
        } else {
            return false;
        }
    }
    while (in_pattern < pattern.size && pattern.data[in_pattern] == '*')
        in_pattern++;
    return in_pattern == pattern.size;
}

/* A name that starts with `::` must match from the start. */
static bool matches_path(struct text name, const char *path, bool any_case)
{
    if (name.size >= 2 && starts_with(name.data, "::"))
        return glob((struct text){name.data + 2, name.size - 2}, text_of(path), any_case);
    for (; !glob(name, text_of(path), any_case); path += 2)
        if (!(path = strstr(path, "::")))
            return false;
    return true;
}

/* Makes `Pool::drop` of Rust's `<Pool<T> as Drop>::drop`. */
static void drop_brackets(char *path)
{
    char *to = path;
    int depth = 0;
    bool in_type = *path == '<';
    for (const char *at = path + in_type; *at; at++) {
        if (in_type && !depth && (*at == '>' || starts_with(at, " as "))) {
            in_type = false;
            depth++;
        }
        depth += *at == '<';
        if (!depth)
            *to++ = *at;
        depth -= *at == '>' && depth;
    }
    *to = '\0';
}

static bool is_mangled(struct text symbol)
{
    return starts_with(symbol.data, "_Z") || starts_with(symbol.data, "_R");
}

/* As in `Matrix::operator<`, whose bracket is no template's. */
static bool has_operator(const char *path)
{
    for (const char *at = path; (at = strstr(at, "operator")); at++)
        if ((at == path || !is_in_word(at[-1])) && !is_in_word(at[strlen("operator")]))
            return true;
    return false;
}

/* Fortran ignores case, and adds an underscore to a procedure that is in no module. */
static bool matches_readable(struct text name, struct text symbol)
{
    struct buffer readable = {0};
    names_readable(&readable, symbol);
    char *path = buffer_string(&readable);
    bool mangled = is_mangled(symbol);
    bool matches = matches_path(name, path, !mangled && strstr(path, "::"));
    if (!matches && mangled && !has_operator(path)) {
        drop_brackets(path);
        matches = matches_path(name, path, false);
    } else if (!matches && !mangled && readable.size > 1 && path[readable.size - 1] == '_') {
        path[readable.size - 1] = '\0';
        matches = matches_path(name, path, true);
    }
    buffer_free(&readable);
    return matches;
}

static bool has_suffix(struct text symbol, const char *suffix)
{
    size_t stem = names_stem(symbol).size;
    return stem < symbol.size &&
           memmem(symbol.data + stem, symbol.size - stem, suffix, strlen(suffix));
}

enum piece match_piece(struct text symbol)
{
    static const char *const HELPERS[] = {"omp_fn", "omp_cpyfn", "omp_outlined", ".resolver",
                                          ".actor", ".resume",   ".destroy",     ".cleanup"};
    if (has_suffix(symbol, ".cold"))
        return PIECE_COLD;
    for (size_t i = 0; i < COUNT_OF(HELPERS); i++)
        if (has_suffix(symbol, HELPERS[i]))
            return PIECE_HELPER;
    if (starts_with(symbol.data, "_ZT") || starts_with(symbol.data, "_ZG"))
        return PIECE_HELPER;
    return has_suffix(symbol, ".part.") ? PIECE_PART : PIECE_WHOLE;
}

bool match_symbol(const struct wanted *wanted, struct text symbol)
{
    if (!symbol.size || !strcasestr(symbol.data, wanted->word))
        return false;
    if (text_equal(wanted->name, symbol))
        return true;
    if (match_piece(symbol) >= PIECE_COLD)
        return false;
    /* A mangled name holds the parameters' types too, where `*commit*` must not look. */
    bool as_it_stands = is_mangled(wanted->name) || !is_mangled(symbol);
    return (as_it_stands && glob(wanted->name, names_stem(symbol), false)) ||
           matches_readable(wanted->name, symbol);
}

/* How many letters must be added, removed or changed. `word` is shorter than MATCH_WORD_MAX. */
static size_t edit_distance(const char *word, const char *other)
{
    size_t length = strlen(word);
    size_t row[MATCH_WORD_MAX];
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *other; other++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t changed =
                diagonal + (tolower((unsigned char)word[i - 1]) != tolower((unsigned char)*other));
            diagonal = row[i];
            row[i] = min_size(changed, min_size(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

static void suggest(struct near_names *near, const char *name, size_t distance)
{
    size_t place = 0;
    for (; place < NEAR_NAMES && near->names[place] && near->distances[place] <= distance; place++)
        if (!strcmp(near->names[place], name))
            return;
    if (place == NEAR_NAMES)
        return;
    free(near->names[NEAR_NAMES - 1]);
    for (size_t i = NEAR_NAMES - 1; i > place; i--) {
        near->names[i] = near->names[i - 1];
        near->distances[i] = near->distances[i - 1];
    }
    near->names[place] = text_copy(text_of(name));
    near->distances[place] = distance;
}

static const char *last_component(const char *path)
{
    for (const char *next; (next = strstr(path, "::"));)
        path = next + 2;
    return path;
}

/* A name is near if its last component holds the wanted one, or differs by a typing error. Such an
 * error leaves the start or the end intact, which spares most symbols the demangling. */
void match_near(struct near_names *near, const struct wanted *wanted, const struct elf *elf)
{
    char *typed = text_copy(wanted->name);
    typed[strcspn(typed, "(")] = '\0';
    struct wanted last = match_prepare(text_of(last_component(typed)));
    free(typed);
    size_t length = strlen(last.word);
    size_t intact = (length + 2) / 3;
    char start[MATCH_WORD_MAX] = "";
    memcpy(start, last.word, intact);
    struct buffer readable = {0};
    struct elf_symbol symbol;
    for (struct elf_cursor cursor = {0}; length && elf_next_symbol(elf, &cursor, &symbol);) {
        if (!symbol.is_function || !symbol.name.size ||
            (!strcasestr(symbol.name.data, start) &&
             !strcasestr(symbol.name.data, last.word + length - intact)))
            continue;
        readable.size = 0;
        names_readable(&readable, symbol.name);
        const char *component = last_component(buffer_string(&readable));
        size_t distance = edit_distance(last.word, component);
        if (distance <= min_size((length + 2) / LETTERS_PER_TYPO, TYPOS_MAX) ||
            strcasestr(component, last.word))
            suggest(near, readable.data, distance);
    }
    buffer_free(&readable);
}

void match_near_free(struct near_names *near)
{
    for (size_t i = 0; i < NEAR_NAMES; i++)
        free(near->names[i]);
}
