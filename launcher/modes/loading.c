/* The reading loop, with its progress line. */
#include "modes/loading.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "analysis/findings/findings.h"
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

static int check_input(struct loading *loading, const char *path)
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
        int status = check_input(loading, paths[i]);
        if (status)
            return status;
    }
    if (by_wall_clock && count > 1)
        plan_one_axis(&loading->plan, paths, count);
    if (loading->plan.earliest_unix_us != ABSENT)
        loading->plan.earliest_unix_us =
            sum64(loading->plan.earliest_unix_us, or_zero(options->from_ns) / MICROSECOND);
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

static bool has_window(const struct options *options)
{
    return options->from_ns > 0 || options->to_ns != ABSENT;
}

static void accept_event(void *context, const struct event *event)
{
    struct loading *loading = context;
    if (window_cut(&loading->window))
        analysis_cut_short(loading->run, loading->window.failed_later);
    analysis_accept(loading->run, event);
    exports_event(&loading->exports, loading->run, event);
    if (loading->options->timeline) {
        listing_event(&loading->listing, &loading->text.buffer, loading->run, event);
        output_spill(&loading->text);
    }
}

static void carry_event(void *context, const struct event *event)
{
    analysis_carry(((struct loading *)context)->run, event);
}

static void open_window(void *context)
{
    const struct loading *loading = context;
    analysis_open_window(loading->run, loading->window.from_ns);
}

static void start_run(struct loading *loading)
{
    const struct options *options = loading->options;
    /* This truncates the exports, so it waits until the input is known to be a timeline. */
    if (!loading->runs.size)
        exports_begin(&loading->exports, loading->plan);
    loading->run = analysis_new(options_line_rules(options), exports_span_sink(&loading->exports));
    buffer_append(&loading->runs, &loading->run, sizeof(struct analysis *));
    window_init(&loading->window, options->from_ns, options->to_ns,
                (struct window_sink){accept_event, carry_event, open_window, loading});
}

/* False, with a problem in the reader, if the run has nothing in the window. */
static bool finish_run(struct loading *loading, struct reader *reader)
{
    struct analysis *run = loading->run;
    struct window *window = &loading->window;
    if (!run)
        return true;
    bool reached = window_finish(window);
    analysis_finish(run);
    findings_derive(run);
    loading->run = NULL;
    if (!reached && !reader->problem[0])
        snprintf(reader->problem, sizeof reader->problem,
                 "--from %s is past the end of what was recorded, at %s",
                 label_duration(window->from_ns).s, label_duration(window->last_ns).s);
    return reached;
}

/* Whether the file was read to its end. */
static bool read_events(struct loading *loading, struct reader *reader)
{
    bool windowed = has_window(loading->options);
    struct event event;
    enum read_result result;
    for (unsigned count = 0; (result = reader_next(reader, &event)) == READ_EVENT; count++) {
        if (event.type == EVENT_RUN || !loading->run) {
            if (!finish_run(loading, reader))
                return false;
            start_run(loading);
        }
        if (windowed)
            window_accept(&loading->window, &event);
        else
            accept_event(loading, &event);
        if (count % EVENTS_PER_CLOCK_READING == 0)
            show_progress(loading, reader->bytes_read);
    }
    if (loading->run && reader_has_writer(reader))
        analysis_still_running(loading->run);
    bool reached = finish_run(loading, reader);
    listing_flush(&loading->listing, &loading->text.buffer);
    return reached && result == READ_END;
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
    bool good = read_events(loading, &reader);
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
