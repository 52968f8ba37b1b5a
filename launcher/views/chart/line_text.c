/* Plays a line's control characters, and looks for the words of an error message. */
#include "views/chart/line_text.h"

#include "analysis/scan.h"
#include "base/utf8.h"

#define TAB_WIDTH 8

/* Where a word tells of an error. Some are also ordinary words, as in "mean error 0.03". */
enum setting {
    ANYWHERE,
    AS_LABEL, /* capitalised, or before a colon or a bracket */
    AS_NAME,  /* like that, or at the end of a name such as ValueError */
};

static const struct {
    struct text word;
    enum setting setting;
} ERROR_WORDS[] = {
    {LITERAL("error"), AS_NAME},     {LITERAL("exception"), AS_NAME},
    {LITERAL("err"), AS_LABEL},      {LITERAL("fail"), AS_LABEL},
    {LITERAL("failure"), AS_LABEL},  {LITERAL("critical"), AS_LABEL},
    {LITERAL("panic"), AS_LABEL},    {LITERAL("killed"), AS_LABEL},
    {LITERAL("fatal"), ANYWHERE},    {LITERAL("failed"), ANYWHERE},
    {LITERAL("panicked"), ANYWHERE}, {LITERAL("traceback"), ANYWHERE},
    {LITERAL("aborted"), ANYWHERE},  {LITERAL("assertion"), ANYWHERE},
    {LITERAL("segfault"), ANYWHERE}, {LITERAL("denied"), ANYWHERE},
    {LITERAL("refused"), ANYWHERE},  {LITERAL("cannot"), ANYWHERE},
};

/* Without their first letters, which may be capitals. */
static const char *const ERROR_PHRASES[] = {"egmentation fault", "ut of memory", "o such file",
                                            "erminate called",   "o space left", "evel=error",
                                            "evel\":\"error"};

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

static bool is_error_word(struct text line, size_t start, size_t end)
{
    for (size_t i = 0; i < COUNT_OF(ERROR_WORDS); i++) {
        struct text word = ERROR_WORDS[i].word;
        enum setting setting = ERROR_WORDS[i].setting;
        if (end - start < word.size || (end - start > word.size && setting != AS_NAME))
            continue;
        const char *found = line.data + end - word.size;
        if ((*found | 0x20) != word.data[0] || strncasecmp(found, word.data, word.size) != 0)
            continue;
        bool is_whole = found == line.data + start;
        bool is_label = is_one_of(peek(line, end), ":[]") && !has_at(line, end, "::");
        if (setting == ANYWHERE || is_capital(*found) || (is_whole && is_label))
            return !counts_none(line, start, end);
    }
    return false;
}

bool line_looks_like_error(struct text line)
{
    for (size_t start = 0; start < line.size; start++) {
        size_t end = start;
        while (is_letter(peek(line, end)) || peek(line, end) == '_')
            end++;
        if (end > start && is_error_word(line, start, end))
            return true;
        start = end;
    }
    for (size_t i = 0; line.size && i < COUNT_OF(ERROR_PHRASES); i++)
        if (memmem(line.data, line.size, ERROR_PHRASES[i], strlen(ERROR_PHRASES[i])))
            return true;
    return false;
}

/* Carriage returns divide a progress bar's states. An error is not given up for a later state. */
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

static void play_tabs_and_backspaces(struct buffer *out, struct text line)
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

bool line_show(struct buffer *out, struct text recorded, bool is_cut)
{
    struct buffer uncoloured = {0};
    struct buffer played = {0};
    struct text line = last_state(utf8_strip_escapes(recorded, &uncoloured), is_cut);
    while (peek_before(line, line.size) == '\b') /* nothing was written over what these passed */
        line.size--;
    if (line.size && (memchr(line.data, '\t', line.size) || memchr(line.data, '\b', line.size))) {
        play_tabs_and_backspaces(&played, line);
        line = buffer_text(&played);
    }
    size_t width = utf8_show_short(out, line, CHART_LINE_WIDTH);
    buffer_free(&uncoloured);
    buffer_free(&played);
    return width == CHART_LINE_WIDTH;
}
