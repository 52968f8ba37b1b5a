/* The verdict first, then where the output is, then what could not be seen. */
#include "views/text/diagnosis.h"

#include "base/json_write.h"
#include "base/units.h"
#include "base/utf8.h"

#define WAITS_SHOWN 10
#define LINES_SHOWN 20
#define INDENT "         "

static const char *const MODES[] = {"full", "line", "none", "unknown", "unknown", "unknown"};

/* Shows the line built in `text` under a label, and empties `text`. */
static void put_row(struct buffer *out, const struct style *style, const char *label,
                    struct buffer *text)
{
    buffer_printf(out, "%s%-*s%s", style->bold, (int)sizeof INDENT - 1, label, style->plain);
    utf8_show(out, buffer_text(text));
    buffer_putc(out, '\n');
    text->size = 0;
}

static void put_pending(struct buffer *out, struct text pending)
{
    size_t start = pending.size;
    for (int lines = 0; start > 0; start--)
        if (start < pending.size && pending.data[start - 1] == '\n' && ++lines == LINES_SHOWN)
            break;
    if (start)
        buffer_puts(out, INDENT "(the last lines; --export-json has the rest)\n");
    for (const char *at = pending.data + start, *end = pending.data + pending.size; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        buffer_puts(out, INDENT "| ");
        utf8_show_short(out, (struct text){at, (size_t)((newline ? newline : end) - at)}, 1000);
        buffer_putc(out, '\n');
        at = newline ? newline + 1 : end;
    }
}

static void put_buffer(struct buffer *out, const struct stdout_state *state,
                       const struct style *style, struct buffer *text)
{
    static const char *const WORDS[] = {
        [PEEK_FULL] = "stdout is fully buffered",
        [PEEK_LINE] = "stdout is line-buffered",
        [PEEK_NONE] = "stdout is unbuffered",
        [PEEK_UNUSED] =
            ("nothing has been printed through C's stdout. Hint: Python, Perl, Ruby, Fortran "
             "and C++ without stdio keep buffers of their own, which cannot be read "
             "here"),
        [PEEK_NOT_FOUND] =
            "unknown: the process does not use glibc's stdio, or prints wide characters",
        [PEEK_REFUSED] = "unknown: no permission to read the process's memory",
    };
    buffer_puts(text, WORDS[state->mode]);
    if (state->pending_bytes > 0)
        buffer_printf(text, ", and holds %s not yet written:", label_bytes(state->pending_bytes).s);
    else if (state->mode <= PEEK_LINE)
        buffer_puts(text, ", and holds nothing");
    put_row(out, style, "buffer", text);
    if (state->pending.size)
        put_pending(out, buffer_text(&state->pending));
}

static void put_buffers(struct buffer *out, const struct diagnosis *diagnosis,
                        const struct style *style, struct buffer *text)
{
    const struct stdout_state *own = &diagnosis->own;
    put_buffer(out, own, style, text);
    buffer_each (const struct stdout_state, state, &diagnosis->descendants) {
        buffer_printf(text, "in its descendant %s (pid %d), ", state->name, state->pid);
        put_buffer(out, state, style, text);
    }
    if ((own->mode == PEEK_FULL && own->pending.size) || diagnosis->descendants.size)
        buffer_puts(out, INDENT "That text is lost if the process is killed. Run it under "
                                "benchline, or call fflush.\n");
    else if (diagnosis->has_cuda && !own->pending.size)
        buffer_puts(out, INDENT "Hint: CUDA is loaded, and a printf on the device shows only after "
                                "the next synchronise.\n");
}

static void explain_absence(struct buffer *text, size_t files, int64_t descendants)
{
    if (!files) {
        buffer_puts(text, "unknown: no permission to see what the process has loaded");
        return;
    }
    buffer_printf(text, "not found in the %zu files that it ", files);
    if (descendants)
        buffer_printf(text, "and %lld %s ", (long long)descendants,
                      plural(descendants, "descendant", "descendants"));
    buffer_printf(text,
                  "%s loaded. Hint: give a fixed part of the format string; a script's text is not "
                  "in its interpreter",
                  descendants ? "have" : "has");
}

static void put_expectation(struct buffer *out, const struct diagnosis *diagnosis,
                            const struct style *style, struct buffer *text)
{
    size_t found = 0;
    size_t searched = 0;
    map_each (const struct loaded_file, file, &diagnosis->files) {
        searched += file->searched;
        if (file->contains) {
            buffer_printf(text, "found in %s", map_key(file).data);
            put_row(out, style, found++ ? "" : "expect", text);
        }
    }
    if (!found) {
        explain_absence(text, searched, diagnosis->descendants_searched);
        put_row(out, style, "expect", text);
    }
    map_each (const struct loaded_file, file, &diagnosis->files) {
        if (file->on_disk == DISK_SAME && file->searched)
            continue;
        buffer_printf(text, "%s %s", map_key(file).data,
                      file->on_disk == DISK_DELETED   ? "was deleted after the process started"
                      : file->on_disk == DISK_REBUILT ? "was rebuilt after the process started"
                                                      : "could not be read");
        if (file->new_file_contains && !file->contains)
            buffer_puts(
                text, ". The new file has the text, the running one does not: restart the process");
        put_row(out, style, "", text);
    }
}

static bool was_refused(const struct diagnosis *diagnosis)
{
    return diagnosis->own.mode == PEEK_REFUSED || diagnosis->waits.refused;
}

void diagnosis_write(struct buffer *out, const struct diagnosis *diagnosis,
                     const struct style *style)
{
    struct buffer text = {0};
    buffer_printf(&text, " %s (pid %d) is %s", diagnosis->own.name, diagnosis->own.pid,
                  VERDICT_NAMES[diagnosis->verdict]);
    put_row(out, style, "benchline:", &text);
    buffer_put(&text, buffer_text(&diagnosis->evidence));
    put_row(out, style, "evidence", &text);
    size_t shown = 0;
    map_each (const void, wait, &diagnosis->waits.kinds) {
        if (shown == WAITS_SHOWN)
            buffer_printf(&text, "and %zu more, in --export-json",
                          diagnosis->waits.kinds.count - shown);
        else
            buffer_put(&text, map_key(wait));
        put_row(out, style, shown ? "" : "waiting", &text);
        if (shown++ == WAITS_SHOWN)
            break;
    }
    for (int i = 0; i < 2; i++) {
        buffer_puts(&text, diagnosis->streams[i].words);
        put_row(out, style, STREAM_NAMES[i], &text);
    }
    put_buffers(out, diagnosis, style, &text);
    if (diagnosis->expected.data)
        put_expectation(out, diagnosis, style, &text);
    if (was_refused(diagnosis))
        put_warning(
            out, style,
            "Some of this needs permission to inspect the process. Run benchline as root "
            "(sudo) or with CAP_SYS_PTRACE, or as its owner with kernel.yama.ptrace_scope=0.");
    buffer_free(&text);
}

static void put_stream(struct buffer *out, const char *key, const struct descriptor *stream)
{
    json_open(out, key, '{');
    json_string(out, "target", stream->target[0] ? stream->target : stream->kind);
    if (stream->queued_bytes != ABSENT) {
        json_int(out, "pipe_bytes", stream->queued_bytes);
        json_bool(out, "pipe_full", stream->full);
    }
}

static void put_paths(struct buffer *out, const char *key, const struct map *files, int on_disk)
{
    json_open(out, key, '[');
    map_each (const struct loaded_file, file, files)
        if (on_disk == DISK_SAME ? file->contains : (int)file->on_disk == on_disk)
            json_text(out, NULL, map_key(file));
    buffer_putc(out, ']');
}

void diagnosis_write_json(struct buffer *out, const struct diagnosis *diagnosis)
{
    json_open(out, NULL, '{');
    json_int(out, "format", 1);
    json_int(out, "pid", diagnosis->own.pid);
    json_string(out, "verdict", VERDICT_NAMES[diagnosis->verdict]);
    json_text(out, "evidence", buffer_text(&diagnosis->evidence));
    json_open(out, "waiting_on", '[');
    map_each (const void, wait, &diagnosis->waits.kinds)
        json_text(out, NULL, map_key(wait));
    buffer_putc(out, ']');
    put_stream(out, "stdout", &diagnosis->streams[0]);
    json_string(out, "buffering", MODES[diagnosis->own.mode]);
    if (diagnosis->own.mode <= PEEK_NONE) {
        json_int(out, "pending_bytes", diagnosis->own.pending_bytes);
        json_text(out, "pending_text", buffer_text(&diagnosis->own.pending));
    }
    buffer_putc(out, '}');
    put_stream(out, "stderr", &diagnosis->streams[1]);
    buffer_putc(out, '}');
    if (diagnosis->searched) {
        json_open(out, "expect", '{');
        put_paths(out, "found_in", &diagnosis->files, DISK_SAME);
        put_paths(out, "rebuilt", &diagnosis->files, DISK_REBUILT);
        put_paths(out, "deleted", &diagnosis->files, DISK_DELETED);
        buffer_putc(out, '}');
    }
    json_bool(out, "permission_refused", was_refused(diagnosis));
    buffer_puts(out, "}\n");
}
