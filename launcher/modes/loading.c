/* The reading loop, with its progress line. */
#include "modes/loading.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/units.h"
#include "timeline/reader.h"

#define PROGRESS_AFTER SECOND
#define PROGRESS_EVERY (200 * MILLISECOND)
#define EVENTS_PER_CLOCK_READING 256
#define CLEAR_LINE "\r\x1b[K"

static bool is_stdin(const char *path)
{
    return strcmp(path, "-") == 0;
}

static void show_progress(struct loading *loading, int64_t bytes_read)
{
    int64_t now = clock_now();
    if (now < loading->progress_due)
        return;
    loading->progress_due = now + PROGRESS_EVERY;
    loading->progress_shown = true;
    int64_t done = loading->done_bytes + bytes_read;
    dprintf(STDERR_FILENO, CLEAR_LINE "benchline: read %s", label_bytes(done).s);
    if (done <= loading->total_bytes)
        dprintf(STDERR_FILENO, " of %s (%.0f%%)", label_bytes(loading->total_bytes).s,
                100 * ratio(done, loading->total_bytes));
}

static void clear_progress(struct loading *loading)
{
    if (loading->progress_shown)
        dprintf(STDERR_FILENO, CLEAR_LINE);
    loading->progress_shown = false;
}

static bool is_an_export(const struct options *options, const struct stat *input)
{
    struct stat status;
    for (int kind = 0; kind < EXPORT_KINDS; kind++)
        if (options->exports[kind] && stat(options->exports[kind], &status) == 0 &&
            same_file(&status, input))
            return true;
    return false;
}

static int survey(struct loading *loading, const char *path)
{
    struct stat status;
    if ((is_stdin(path) ? fstat(STDIN_FILENO, &status) : stat(path, &status)) != 0) {
        complain("cannot read %s: %s", path, strerror(errno));
        return STATUS_UNREADABLE;
    }
    if (!S_ISREG(status.st_mode))
        return 0;
    if (is_an_export(loading->options, &status)) {
        complain("cannot export to %s: it is a timeline being read", path);
        return STATUS_FAILED;
    }
    loading->total_bytes += status.st_size;
    return 0;
}

/* From the first record of each file, since the exports are written as the runs are read. */
static void plan_one_axis(struct export_plan *plan, char *const *paths, size_t count)
{
    struct ranks ranks = {0};
    for (size_t i = 0; i < count; i++) {
        struct run_event run;
        if (is_stdin(paths[i]) || !reader_peek(paths[i], &run))
            continue;
        plan->by_rank = ranks_add(&ranks, run.rank);
        if (plan->earliest_unix_us == ABSENT ||
            (run.start_unix_us != ABSENT && run.start_unix_us < plan->earliest_unix_us))
            plan->earliest_unix_us = run.start_unix_us;
    }
    map_free(&ranks.seen);
}

int loading_start(struct loading *loading, const struct options *options, char *const *paths,
                  size_t count, bool by_wall_clock)
{
    *loading = (struct loading){.options = options};
    loading->plan = (struct export_plan){.runs = count, .earliest_unix_us = ABSENT};
    for (size_t i = 0; i < count; i++) {
        int status = survey(loading, paths[i]);
        if (status)
            return status;
    }
    if (by_wall_clock && count > 1)
        plan_one_axis(&loading->plan, paths, count);
    if (!exports_open(&loading->exports, options->exports))
        return STATUS_FAILED;
    if (!loading->exports.on_stdout && (!options->quiet || options->timeline))
        output_use_stdout(&loading->text);
    loading->listing.style = style_for(STDOUT_FILENO);
    bool screen_in_use = (options->timeline || loading->exports.on_stdout) && isatty(STDOUT_FILENO);
    loading->progress_due = isatty(STDERR_FILENO) && !screen_in_use && !options->quiet
                                ? clock_now() + PROGRESS_AFTER
                                : INT64_MAX;
    return 0;
}

struct runs loading_runs(const struct loading *loading)
{
    return (struct runs){BUFFER_ITEMS(&loading->runs, struct analysis *),
                         BUFFER_COUNT(&loading->runs, struct analysis *)};
}

static struct analysis *start_run(struct loading *loading, struct analysis *previous)
{
    if (previous)
        analysis_finish(previous);
    /* Only now, so that a file that is no timeline does not cost an earlier export. */
    if (!loading->runs.size)
        exports_begin(&loading->exports, loading->plan);
    struct analysis *run =
        analysis_new(options_line_rules(loading->options), exports_span_sink(&loading->exports));
    buffer_append(&loading->runs, &run, sizeof(struct analysis *));
    return run;
}

static enum read_result read_events(struct loading *loading, struct reader *reader)
{
    struct analysis *run = NULL;
    struct event event;
    enum read_result result;
    for (unsigned count = 0; (result = reader_next(reader, &event)) == READ_EVENT; count++) {
        if (event.type == EVENT_RUN || !run)
            run = start_run(loading, run);
        analysis_accept(run, &event);
        exports_event(&loading->exports, run, &event);
        if (loading->options->timeline) {
            listing_event(&loading->listing, &loading->text.buffer, run, &event);
            output_spill(&loading->text);
        }
        if (count % EVENTS_PER_CLOCK_READING == 0)
            show_progress(loading, reader->bytes_read);
    }
    listing_flush(&loading->listing, &loading->text.buffer);
    if (run)
        analysis_finish(run);
    return result;
}

bool loading_read(struct loading *loading, const char *path)
{
    int fd = is_stdin(path) ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        clear_progress(loading);
        complain("cannot read %s: %s", path, strerror(errno));
        return false;
    }
    struct reader reader;
    reader_init(&reader, fd);
    bool good = read_events(loading, &reader) == READ_END;
    const char *name = is_stdin(path) ? "standard input" : path;
    if (!good)
        clear_progress(loading);
    if (!good && reader.problem_line)
        complain("%s:%lld: %s", name, (long long)reader.problem_line, reader.problem);
    else if (!good)
        complain("%s: %s", name, reader.problem);
    loading->done_bytes += reader.bytes_read;
    reader_free(&reader);
    if (fd != STDIN_FILENO)
        close(fd);
    return good;
}

int loading_finish(struct loading *loading, const struct comparison *comparison, int status)
{
    clear_progress(loading);
    struct runs runs = loading_runs(loading);
    bool written = output_close(&loading->text);
    if (status == STATUS_UNREADABLE)
        exports_discard(&loading->exports);
    else
        written &= exports_finish(&loading->exports, runs, comparison);
    for (size_t i = 0; i < runs.count; i++)
        analysis_free(runs.items[i]);
    buffer_free(&loading->runs);
    return written || status == STATUS_UNREADABLE ? status : STATUS_FAILED;
}
