/* Reads backwards from the value, word by word, up to punctuation or a log's own prefix. */
#include "analysis/metrics/caption.h"

#include "analysis/metrics/quantity.h"
#include "analysis/metrics/scan.h"

#define WORDS_MAX 6
#define HASH_MIN 6
#define UTF8_SYMBOL 0xe2 /* the first byte of arrows, bullets and box lines */
#define UTF8_EMOJI 0xf0

static const struct text VERBS[] = {LITERAL("in"), LITERAL("took")};

static const struct text LOG_WORDS[] = {
    LITERAL("info"),    LITERAL("debug"), LITERAL("trace"), LITERAL("notice"), LITERAL("warn"),
    LITERAL("warning"), LITERAL("error"), LITERAL("fatal"), LITERAL("inf"),    LITERAL("dbg"),
    LITERAL("wrn"),     LITERAL("log"),   LITERAL("utc"),   LITERAL("am"),     LITERAL("pm")};

static bool in_word(char c)
{
    return is_letter(c) || is_digit(c) || c == '_' || c == '.' || c == '-' || c == '/' ||
           c == '#' || c & 0x80;
}

static bool is_apostrophe(struct text line, size_t at)
{
    return line.data[at] == '\'' && in_word(peek_before(line, at)) && is_letter(peek(line, at + 1));
}

static size_t word_start(struct text line, size_t at)
{
    for (;;) {
        while (at && (in_word(line.data[at - 1]) || is_apostrophe(line, at - 1)))
            at--;
        if (peek_before(line, at) != ':' || peek_before(line, at - 1) != ':')
            return at;
        at -= strlen("::");
    }
}

static bool is_hash(struct text word)
{
    bool has_digit = false;
    for (size_t i = 0; i < word.size; i++) {
        char c = word.data[i];
        if (!is_digit(c) && c != '-' && (c < 'a' || c > 'f'))
            return false;
        has_digit |= is_digit(c);
    }
    return has_digit && word.size >= HASH_MIN && word.data[0] != '-';
}

/* "error" and "log" are ordinary words too, so only capitals or a colon make them a level. */
static bool is_log_word(struct text word, char after)
{
    bool capitals = !(word.data[word.size - 1] & 0x20);
    return (capitals || after == ':' || text_is(word, "info") || text_is(word, "debug")) &&
           IS_LISTED(word, LOG_WORDS);
}

enum role { ROLE_NAME, ROLE_COUNTER, ROLE_BOUNDARY };

static enum role role_of(struct text line, size_t start, size_t end)
{
    struct text word = slice(line, start, end);
    char before = peek_before(line, start);
    if (!word.size || before == '=')
        return ROLE_BOUNDARY;
    unsigned char first = (unsigned char)word.data[0];
    if (is_digit(peek(word, first == '#')) || is_hash(word))
        return before == ':' ? ROLE_BOUNDARY : ROLE_COUNTER; /* the end of a time of day */
    bool is_path = (first == '/' || first == '.') && word.size > 1 && !is_digit(word.data[1]);
    bool is_text = first & 0x80 && first != UTF8_SYMBOL && first != UTF8_EMOJI;
    bool is_name = is_letter((char)first) || first == '_' || is_path || is_text;
    return is_name && word.data[word.size - 1] != '.' && !is_log_word(word, peek(line, end))
               ? ROLE_NAME
               : ROLE_BOUNDARY;
}

bool caption_prepend(struct caption *caption, struct text word)
{
    size_t size = caption->size + (caption->size > 0) + word.size;
    if (size > CAPTION_MAX)
        return false;
    char *start = caption->bytes + CAPTION_MAX - size;
    memcpy(start, word.data, word.size);
    if (caption->size)
        start[word.size] = ' ';
    caption->size = size;
    return true;
}

/* Each of these two returns where what it skips begins. */

static size_t skip_sign(struct caption *caption, struct text line, size_t at)
{
    at = skip_blanks_back(line, at);
    char sign = peek_before(line, at);
    if (sign != ':' && sign != '=')
        return at;
    caption->link = LINK_SIGN;
    return skip_blanks_back(line, at - 1);
}

/* Brackets hold a unit, as in "latency (ms)", or nothing, as after a function's name. Before a sign
 * they may also be part of the name, as in "latency (p99):". "file(s)" has none of these. */
static size_t skip_brackets(struct caption *caption, struct text line, size_t end)
{
    const char *open = peek_before(line, end) == ')' ? memrchr(line.data, '(', end) : NULL;
    if (!open || (has_ending(slice(line, 0, end), "(s)") && peek(line, end) != ':'))
        return end;
    size_t start = (size_t)(open - line.data);
    struct text inside = trimmed(line, start + 1, end - 1);
    if (contains(inside, "min") && contains(inside, "max"))
        return end; /* several numbers follow, and "min" is not minutes */
    if (!inside.size || (inside.size < UNIT_MAX && dimension_is_measure(dimension_of(inside)))) {
        caption->unit = inside;
        return skip_blanks_back(line, start);
    }
    for (size_t at = start + 1; at < end; at++)
        if (is_digit(line.data[at]) && !is_letter(line.data[at - 1]) &&
            !is_digit(line.data[at - 1]))
            return end; /* a number, which would differ from line to line */
    bool in_name = caption->link == LINK_SIGN && caption_prepend(caption, slice(line, start, end));
    return in_name ? skip_blanks_back(line, start) : end;
}

static void read_words(struct caption *caption, struct text line, size_t end)
{
    for (int count = 0; count < WORDS_MAX; count++) {
        size_t start = word_start(line, end);
        enum role role = role_of(line, start, end);
        if (role == ROLE_BOUNDARY ||
            (role == ROLE_NAME && !caption_prepend(caption, slice(line, start, end))))
            return;
        caption->start = start;
        if (peek_before(line, start) != ' ')
            return;
        end = start - 1;
    }
}

void caption_read(struct caption *caption, struct text line)
{
    caption->size = 0;
    caption->link = LINK_NONE;
    caption->unit = (struct text){0};
    size_t end = skip_sign(caption, line, line.size);
    struct text verb = slice(line, word_start(line, end), end);
    if (IS_LISTED(verb, VERBS)) {
        end = skip_sign(caption, line, end - verb.size);
        caption->link = caption->link ? caption->link : LINK_VERB;
    }
    caption->start = end;
    read_words(caption, line, skip_brackets(caption, line, end));
    if (!caption->size && (text_is(verb, "took") || text_is(verb, "Took")))
        caption_prepend(caption, verb);
}
