/* Applies a line's control characters as a terminal would, and looks for the words of an error
 * message. */
#include "analysis/metrics/scan.h"
#include "base/utf8.h"
#include "views/chart/lines.h"

#define TAB_WIDTH 8
#define HASH_FACTOR 31
#define ENDING_LETTERS 3 /* as many as the shortest of ERROR_WORDS has */

/* Where a word counts as a sign of an error. Some are also ordinary words, as in "mean error 0.03".
 */
enum context {
    ANYWHERE,
    AS_LABEL, /* capitalised, or before a colon or a bracket */
    AS_NAME,  /* like that, or at the end of a name such as ValueError */
};

// clang-format off
static const struct error_words {
    struct text words;
    enum context context;
} ERROR_WORDS[] = {
    {LITERAL("error"), AS_NAME}, {LITERAL("exception"), AS_NAME},
    {LITERAL("err"), AS_LABEL}, {LITERAL("fail"), AS_LABEL}, {LITERAL("failure"), AS_LABEL},
    {LITERAL("critical"), AS_LABEL}, {LITERAL("panic"), AS_LABEL}, {LITERAL("killed"), AS_LABEL},
    {LITERAL("fatal"), ANYWHERE}, {LITERAL("failed"), ANYWHERE}, {LITERAL("panicked"), ANYWHERE},
    {LITERAL("traceback"), ANYWHERE}, {LITERAL("aborted"), ANYWHERE},
    {LITERAL("assertion"), ANYWHERE}, {LITERAL("segfault"), ANYWHERE},
    {LITERAL("denied"), ANYWHERE}, {LITERAL("refused"), ANYWHERE}, {LITERAL("cannot"), ANYWHERE},
    {LITERAL("segmentation fault"), ANYWHERE}, {LITERAL("out of memory"), ANYWHERE},
    {LITERAL("no such file"), ANYWHERE}, {LITERAL("no space left"), ANYWHERE},
    {LITERAL("terminate called"), ANYWHERE},
    {LITERAL("level=error"), ANYWHERE}, {LITERAL("level\":\"error"), ANYWHERE},
};
// clang-format on

static bool in_word(char c)
{
    return is_letter(c) || c == '_';
}

static bool is_capital(char c)
{
    return c >= 'A' && c <= 'Z';
}

/* As in "0 failed" and "failed: 0". */
static bool counts_none(struct text line, size_t start, size_t end)
{
    size_t before = skip_blanks_back(line, start);
    size_t after = skip_blanks(line, end + is_one_of(peek(line, end), ":="));
    if (peek(line, after) == '0' &&
        (after + 1 == line.size || is_one_of(line.data[after + 1], ",;")))
        return true;
    return has_ending(slice(line, 0, before), " 0") &&
           (end == line.size || is_one_of(line.data[end], ",;"));
}

static bool is_error_word_at(const struct error_words *known, struct text line, size_t end)
{
    size_t start = end - known->words.size;
    if (end < known->words.size ||
        strncasecmp(line.data + start, known->words.data, known->words.size) != 0)
        return false;
    bool is_whole = !in_word(peek_before(line, start));
    bool is_label = is_one_of(peek(line, end), ":[]") && !has_at(line, end, "::");
    if (is_capital(line.data[start]) ? is_whole || known->context == AS_NAME
                                     : is_whole && (is_label || known->context == ANYWHERE))
        return !counts_none(line, start, end);
    return false;
}

/* A hash of the last letters before `end`, whatever their case. */
static uint8_t ending_of(const char *end)
{
    unsigned hash = 0;
    for (const char *c = end - ENDING_LETTERS; c < end; c++)
        hash = hash * HASH_FACTOR + (unsigned char)(*c | 0x20);
    return (uint8_t)hash;
}

/* This runs for every line while a job is recorded, so a hash of each word's ending picks the few
 * error words to compare it with. With is_short_and_printable, that halves the cost of a line. */
bool line_looks_like_error(struct text line)
{
    _Static_assert(COUNT_OF(ERROR_WORDS) <= 32, "a bit for each");
    static uint32_t by_ending[UINT8_MAX + 1];
    static bool ready;
    for (size_t i = 0; !ready && i < COUNT_OF(ERROR_WORDS); i++)
        by_ending[ending_of(ERROR_WORDS[i].words.data + ERROR_WORDS[i].words.size)] |= 1U << i;
    ready = true;
    for (size_t end = ENDING_LETTERS; end <= line.size; end++) {
        if (in_word(peek(line, end)))
            continue;
        for (uint32_t rest = by_ending[ending_of(line.data + end)]; rest; rest &= rest - 1)
            if (is_error_word_at(&ERROR_WORDS[__builtin_ctz(rest)], line, end))
                return true;
    }
    return false;
}

/* Carriage returns separate a progress bar's states. The last is shown, unless an earlier one looks
 * like an error. */
static struct text last_state(struct text line, bool is_cut)
{
    if (!line.size || !memchr(line.data, '\r', line.size))
        return line;
    struct text chosen = {line.data, 0};
    bool is_error = false;
    for (size_t start = 0, end; start < line.size; start = end + 1) {
        const char *found = memchr(line.data + start, '\r', line.size - start);
        end = found ? (size_t)(found - line.data) : line.size;
        struct text state = slice(line, start, end);
        if (skip_blanks(state, 0) == state.size || (!found && is_cut && chosen.size))
            continue;
        bool next_is_error = line_looks_like_error(state);
        if (next_is_error || !is_error) {
            chosen = state;
            is_error = next_is_error;
        }
    }
    return chosen;
}

static bool starts_character(char c)
{
    return ((unsigned char)c & 0xc0) != 0x80;
}

static void apply_tabs_and_backspaces(struct buffer *out, struct text line)
{
    size_t column = 0;
    for (size_t i = 0; i < line.size; i++) {
        char c = line.data[i];
        if (c == '\t') {
            do
                buffer_putc(out, ' ');
            while (++column % TAB_WIDTH);
        } else if (c != '\b') {
            buffer_putc(out, c);
            column += starts_character(c);
        } else if (column) {
            while (out->size && !starts_character(out->data[--out->size]))
                continue;
            column--;
        }
    }
}

static bool is_short_and_printable(struct text line)
{
    size_t at = 0;
    while (at < line.size && line.data[at] >= ' ' && line.data[at] <= '~')
        at++;
    return at == line.size && at < CHART_LINE_WIDTH;
}

bool line_show(struct buffer *out, struct text recorded, bool is_cut)
{
    struct buffer uncoloured = {0};
    struct buffer applied = {0};
    struct text line = last_state(utf8_strip_escapes(recorded, &uncoloured), is_cut);
    while (peek_before(line, line.size) == '\b') /* they erased nothing, since no text follows */
        line.size--;
    if (line.size && (memchr(line.data, '\t', line.size) || memchr(line.data, '\b', line.size))) {
        apply_tabs_and_backspaces(&applied, line);
        line = buffer_text(&applied);
    }
    size_t width = line.size;
    if (is_short_and_printable(line))
        buffer_put(out, line);
    else
        width = utf8_show_short(out, line, CHART_LINE_WIDTH);
    buffer_free(&uncoloured);
    buffer_free(&applied);
    return width == CHART_LINE_WIDTH;
}
