/* The verdict first, then the threads, then where the output is, then what could not be seen. */
#include "views/text/diagnosis.h"

#include "base/json_write.h"
#include "base/units.h"
#include "base/utf8.h"

#define GROUPS_SHOWN 6
#define LINES_SHOWN 20
#define FILES_SHOWN 3
#define FILE_LINES_SHOWN 3
#define READERS_SHOWN 3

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

static void put_pending(struct buffer *out, struct text pending, int most_lines)
{
    size_t start = pending.size;
    for (int lines = 0; start > 0; start--)
        if (start < pending.size && pending.data[start - 1] == '\n' && ++lines == most_lines)
            break;
    if (start)
        buffer_puts(out, INDENT "(only the last lines)\n");
    for (const char *at = pending.data + start, *end = pending.data + pending.size; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        buffer_puts(out, INDENT "| ");
        utf8_show_short(out, (struct text){at, (size_t)((newline ? newline : end) - at)}, 1000);
        buffer_putc(out, '\n');
        at = newline ? newline + 1 : end;
    }
}

/* What the rows about output are written with. */
struct page {
    struct buffer *out;
    const struct style *style;
    struct buffer *text;
    const struct output_state *own;
    bool asks_for_output; /* with --expect, even unlikely buffers get advice */
};

static void begin_row(const struct page *page, const struct output_state *state)
{
    if (state != page->own)
        buffer_printf(page->text, "in its descendant %s (pid %d), ", state->name, state->pid);
}

static void put_stdout(const struct page *page, const struct output_state *state)
{
    static const char *const WORDS[] = {
        [PEEK_FULL] = "stdout is fully buffered",
        [PEEK_LINE] = "stdout is line-buffered",
        [PEEK_NONE] = "stdout is unbuffered",
        [PEEK_UNUSED] =
            "nothing has been printed through C's stdout, and no other buffer can be read here",
        [PEEK_NOT_FOUND] =
            "unknown: the process does not use glibc's stdio, or prints wide characters",
        [PEEK_REFUSED] = "unknown: no permission to read the process's memory",
    };
    bool is_beside_the_point = state->runtime && state->runtime->reach != REACH_STDIO;
    if (!state->pending.size && (state != page->own || is_beside_the_point))
        return;
    begin_row(page, state);
    buffer_printf(page->text, "%s%s", is_beside_the_point ? "C's " : "", WORDS[state->mode]);
    if (state->pending_bytes > 0)
        buffer_printf(page->text,
                      ", and holds %s not yet written:", label_bytes(state->pending_bytes).s);
    else if (state->mode <= PEEK_LINE)
        buffer_puts(page->text, ", and holds nothing");
    put_row(page->out, page->style, "buffer", page->text);
    if (!state->pending.size)
        return;
    put_pending(page->out, buffer_text(&state->pending), LINES_SHOWN);
    const char *advice = state->mode == PEEK_LINE
                             ? "End the line, call fflush, or use benchline -b none"
                         : state->has_shim ? "Call fflush"
                                           : "Run it under benchline, or call fflush";
    buffer_printf(page->out, INDENT "That text is lost if the process is killed. %s.\n", advice);
}

static void put_files(const struct page *page, const struct output_state *state)
{
    size_t shown = 0;
    buffer_each (const struct pending_file, file, &state->files) {
        if (shown++ == FILES_SHOWN) {
            buffer_printf(page->out, INDENT "and %zu more, in --export-json\n",
                          BUFFER_COUNT(&state->files, struct pending_file) - FILES_SHOWN);
            break;
        }
        begin_row(page, state);
        buffer_printf(page->text, "the stream for %s holds %s not yet written:", file->path,
                      label_bytes(file->pending_bytes).s);
        put_row(page->out, page->style, "file", page->text);
        put_pending(page->out, buffer_text(&file->pending), FILE_LINES_SHOWN);
    }
    if (shown)
        buffer_puts(page->out, INDENT "That text is lost if the process is killed. Call fflush, or "
                                      "run it under benchline --follow FILE.\n");
}

/* Whether whole lines wait in the runtime's buffer, as the process is run now. */
static bool may_hold_lines(const struct output_state *state)
{
    const struct runtime *runtime = state->runtime;
    if (runtime->reach == REACH_REMEDIED)
        return !state->has_shim && !state->on_terminal;
    return runtime->reach <= REACH_UNSURE && !(state->on_terminal && runtime->helps & HELP_PTY);
}

static void put_runtime(const struct page *page, const struct output_state *state)
{
    const struct runtime *runtime = state->runtime;
    if (!runtime)
        return;
    begin_row(page, state);
    buffer_printf(page->text, "text may wait in %s, which cannot be read here", runtime->buffer);
    if (page->asks_for_output || may_hold_lines(state)) {
        buffer_printf(page->text, ". %s", runtime->advice);
        if (runtime->helps & HELP_PTY)
            buffer_puts(page->text, ", or run it under benchline --pty");
        else if (runtime->reach == REACH_REMEDIED && !state->has_shim)
            buffer_puts(page->text, ", or run it under benchline, which line-buffers its stdout");
    }
    put_row(page->out, page->style, "runtime", page->text);
}

static void put_readers(const struct page *page, const struct output_state *state)
{
    bool may_collect = false;
    size_t shown = 0;
    if (!state->readers.size)
        return;
    begin_row(page, state);
    buffer_each (const struct reader, reader, &state->readers) {
        may_collect |= reader->is_ancestor && !reader->is_benchline;
        if (shown++ < READERS_SHOWN)
            buffer_printf(page->text, "%s %s (pid %d)", shown > 1 ? "," : "stdout is read by",
                          reader->name, reader->pid);
    }
    buffer_puts(page->text, shown > READERS_SHOWN ? " and others" : "");
    if (may_collect)
        buffer_puts(page->text, ". A parent may keep the output until its child ends, as conda run "
                                "does without --no-capture-output");
    put_row(page->out, page->style, "reader", page->text);
}

static void put_state(const struct page *page, const struct output_state *state)
{
    put_readers(page, state);
    put_stdout(page, state);
    put_files(page, state);
    put_runtime(page, state);
}

static void put_buffers(struct buffer *out, const struct diagnosis *diagnosis,
                        const struct style *style, struct buffer *text)
{
    struct page page = {out, style, text, &diagnosis->own, diagnosis->expected.data};
    bool text_found = diagnosis->own.pending.size;
    put_state(&page, &diagnosis->own);
    buffer_each (const struct output_state, state, &diagnosis->descendants) {
        put_state(&page, state);
        text_found |= state->pending.size > 0;
    }
    if (diagnosis->has_cuda && !text_found && page.asks_for_output)
        buffer_puts(out,
                    INDENT "Hint: CUDA is loaded. A printf on the device arrives by itself within "
                           "about 100 ms. It is lost if the program exits without waiting for "
                           "its kernel, or if the FIFO overflows.\n");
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
                  "%s loaded. Hint: give a fixed part of the format string; the modules that a "
                  "script imports "
                  "are not searched",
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
                      file->on_disk == DISK_DELETED ? "was deleted after the process started"
                      : file->is_script && file->on_disk == DISK_REBUILT
                          ? "was changed after the process started, which may run the older text"
                      : file->on_disk == DISK_REBUILT ? "was rebuilt after the process started"
                                                      : "could not be read");
        if (file->new_file_contains && !file->contains)
            buffer_puts(
                text, ". The new file has the text, the running one does not: restart the process");
        put_row(out, style, "", text);
    }
}

static void put_memory(struct buffer *text, const struct diagnosis *diagnosis)
{
    buffer_printf(text, "RSS %s", label_bytes(diagnosis->memory.rss_bytes).s);
    if (diagnosis->memory.processes > 1)
        buffer_printf(text, " in %lld processes", (long long)diagnosis->memory.processes);
    buffer_printf(text, ", peak so far %s%s, swap %s",
                  label_bytes(diagnosis->memory.peak_rss_bytes).s,
                  diagnosis->memory.processes > 1 ? " in one of them" : "",
                  label_bytes(diagnosis->memory.swap_bytes).s);
}

void diagnosis_write(struct buffer *result, const struct diagnosis *diagnosis,
                     const struct threads *threads, const struct sites *sites,
                     const struct style *style)
{
    struct buffer text = {0};
    struct document document = {.style = *style};
    struct buffer *out = &document.text;
    utf8_show(&document.headline, text_of(diagnosis->own.name));
    buffer_printf(&document.headline, " (pid %d) ", diagnosis->own.pid);
    if (diagnosis->verdict == VERDICT_BLOCKED && diagnosis->written_bytes)
        buffer_printf(&document.headline, "wrote %s just now, and otherwise ",
                      label_bytes(diagnosis->written_bytes).s);
    buffer_printf(&document.headline, "is %s",
                  diagnosis->gpu_wait ? "waiting for the GPU" : VERDICT_NAMES[diagnosis->verdict]);
    buffer_put(&text, buffer_text(&diagnosis->evidence));
    put_row(out, style, "evidence", &text);
    if (threads_put_deadlock(&text, threads))
        put_warning(out, style, "Deadlock: %s.", buffer_string(&text));
    text.size = 0;
    struct table *table = document_table(&document, "threads", "Threads");
    table->room = GROUPS_SHOWN;
    threads_table(table, threads, sites);
    if (!diagnosis->permission) /* that has a warning of its own */
        threads_add_advice(table, threads);
    if (diagnosis->memory.rss_bytes != ABSENT) {
        put_memory(&text, diagnosis);
        put_row(out, style, "memory", &text);
    }
    for (int i = 0; i < 2; i++) {
        buffer_puts(&text, diagnosis->streams[i].words);
        put_row(out, style, STREAM_NAMES[i], &text);
    }
    put_buffers(out, diagnosis, style, &text);
    if (diagnosis->expected.data)
        put_expectation(out, diagnosis, style, &text);
    if (diagnosis->permission)
        put_warning(out, style, "Stacks and buffers need the right to trace the process. %s.",
                    diagnosis->permission);
    document_write(result, &document);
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

static void put_readers_json(struct buffer *out, const struct output_state *state)
{
    if (!state->readers.size)
        return;
    json_open(out, "readers", '[');
    buffer_each (const struct reader, reader, &state->readers) {
        json_open(out, NULL, '{');
        json_int(out, "pid", reader->pid);
        json_string(out, "name", reader->name);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}

static void put_files_json(struct buffer *out, const struct output_state *state)
{
    buffer_each (const struct pending_file, file, &state->files) {
        json_open(out, NULL, '{');
        json_int(out, "pid", state->pid);
        json_string(out, "target", file->path);
        json_int(out, "pending_bytes", file->pending_bytes);
        json_text(out, "pending_text", buffer_text(&file->pending));
        buffer_putc(out, '}');
    }
}

/* Left out where none could have been seen. */
static void put_all_files_json(struct buffer *out, const struct diagnosis *diagnosis)
{
    bool known = diagnosis->own.mode < PEEK_NOT_FOUND || diagnosis->own.files.size;
    buffer_each (const struct output_state, state, &diagnosis->descendants)
        known |= state->files.size > 0;
    if (!known)
        return;
    json_open(out, "files", '[');
    put_files_json(out, &diagnosis->own);
    buffer_each (const struct output_state, state, &diagnosis->descendants)
        put_files_json(out, state);
    buffer_putc(out, ']');
}

void diagnosis_write_json(struct buffer *out, const struct diagnosis *diagnosis,
                          const struct threads *threads, const struct sites *sites)
{
    json_open(out, NULL, '{');
    json_int(out, "format", 1);
    json_int(out, "pid", diagnosis->own.pid);
    json_string(out, "verdict", VERDICT_NAMES[diagnosis->verdict]);
    if (diagnosis->gpu_wait)
        json_bool(out, "gpu_wait", true);
    json_text(out, "evidence", buffer_text(&diagnosis->evidence));
    json_open(out, "waiting_on", '[');
    map_each (const void, wait, &diagnosis->waits.kinds)
        json_text(out, NULL, map_key(wait));
    buffer_putc(out, ']');
    threads_write_json(out, threads, sites);
    json_open(out, "memory", '{');
    json_int(out, "rss_bytes", diagnosis->memory.rss_bytes);
    json_int(out, "peak_rss_bytes", diagnosis->memory.peak_rss_bytes);
    json_int(out, "swap_bytes", diagnosis->memory.swap_bytes);
    buffer_putc(out, '}');
    put_stream(out, "stdout", &diagnosis->streams[0]);
    json_string(out, "buffering", MODES[diagnosis->own.mode]);
    if (diagnosis->own.mode <= PEEK_NONE) {
        json_int(out, "pending_bytes", diagnosis->own.pending_bytes);
        json_text(out, "pending_text", buffer_text(&diagnosis->own.pending));
    }
    put_readers_json(out, &diagnosis->own);
    buffer_putc(out, '}');
    put_stream(out, "stderr", &diagnosis->streams[1]);
    buffer_putc(out, '}');
    put_all_files_json(out, diagnosis);
    json_string(out, "runtime", diagnosis->own.runtime ? diagnosis->own.runtime->name : NULL);
    if (diagnosis->searched) {
        json_open(out, "expect", '{');
        put_paths(out, "found_in", &diagnosis->files, DISK_SAME);
        put_paths(out, "rebuilt", &diagnosis->files, DISK_REBUILT);
        put_paths(out, "deleted", &diagnosis->files, DISK_DELETED);
        buffer_putc(out, '}');
    }
    json_bool(out, "permission_refused", diagnosis->permission);
    buffer_puts(out, "}\n");
}
