/* Opens a recording's files and hands each event to all that want it. */
#include "modes/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "analysis/findings/findings.h"
#include "analysis/what_if.h"
#include "base/fd.h"
#include "base/move.h"
#include "base/units.h"
#include "inspect/diagnose/footprint.h"
#include "modes/naming.h"
#include "timeline/encode.h"
#include "timeline/reader.h"
#include "views/text/summary.h"

#define FLUSH_EVERY (100 * MILLISECOND)
#define FLUSH_FROM_BYTES ((size_t)(128 * KIB))
#define FILE_BACKLOG_MAX ((size_t)MIB)
#define VIEW_BACKLOG_MAX ((size_t)(4 * MIB))
#define ARGV_BYTES_MAX ((size_t)(512 * KIB)) /* escaped, it must still fit a record of 4 MiB */

static void show_live(struct recording *recording, const struct event *event)
{
    struct writer *view = recording->view;
    if (writer_pending(view) > VIEW_BACKLOG_MAX && event->type != EVENT_LINE &&
        event->type != EVENT_EXIT) {
        recording->unlisted++;
        return;
    }
    if (recording->unlisted)
        buffer_printf(&view->data,
                      "(%" PRId64 " events are in the file only, as the reader fell behind)\n",
                      recording->unlisted);
    recording->unlisted = 0;
    listing_event(&recording->listing, &view->data, recording->analysis, event);
}

/* Something else may have truncated the file, as `>` and logrotate do. What is left, and what
 * follows, must still make a timeline. */
static void repair_if_truncated(struct recording *recording)
{
    struct output *timeline = &recording->timeline;
    struct stat status;
    if (fstat(timeline->fd, &status) != 0 || status.st_size >= recording->timeline_bytes)
        return;
    struct text first = buffer_text(&recording->first_record);
    recording->timeline_bytes = output_keep_whole_lines(timeline, status.st_size, first);
    if (!recording->timeline_bytes && fd_write_all(timeline->fd, first.data, first.size))
        recording->timeline_bytes = (int64_t)first.size;
    recording->was_truncated = true;
}

void recording_move_here(struct recording *recording)
{
    struct output *timeline = &recording->timeline;
    if (!recording->temporary_path)
        return;
    recording->temporary_path = NULL;
    const char *planned = basename(timeline->path);
    char *name = move_here(timeline->path, timeline->fd);
    if (!name) {
        buffer_printf(&recording->moved_note,
                      "The timeline could not be moved to the current folder (%s). It is %s.",
                      strerror(errno), timeline->path);
        return;
    }
    if (strcmp(name, planned) != 0)
        buffer_printf(&recording->moved_note, "The timeline's name was taken. It is %s.", name);
    free(timeline->path);
    timeline->path = name;
}

/* A temporary folder may be much smaller than the current one. */
static bool is_out_of_room(const struct recording *recording)
{
    const struct output *timeline = &recording->timeline;
    return timeline->buffer.size &&
           fallocate(timeline->fd, FALLOC_FL_KEEP_SIZE, recording->timeline_bytes,
                     (off_t)timeline->buffer.size) != 0 &&
           (errno == ENOSPC || errno == EDQUOT);
}

void recording_flush(struct recording *recording)
{
    struct output *timeline = &recording->timeline;
    if (recording->temporary_path && is_out_of_room(recording))
        recording_move_here(recording);
    if (timeline->regular && !timeline->error && timeline->buffer.size)
        repair_if_truncated(recording);
    recording->timeline_bytes += (int64_t)timeline->buffer.size;
    output_flush(timeline);
}

static void note_truncation(struct recording *recording)
{
    if (!recording->was_truncated)
        return;
    recording->was_truncated = false;
    emit_note(&recording->emitter, NOTE_TIMELINE_CUT,
              "Something else truncated the timeline file. It lacks records from before %s, and so "
              "does any report that is made from it.",
              label_duration(recording->emitter.last_t_ns).s);
}

static void accept(void *context, const struct event *event)
{
    struct recording *recording = context;
    if (event->type != EVENT_RUN) {
        encode_event(&recording->timeline.buffer, event);
        if (recording->timeline.buffer.size >= recording->timeline.left + FLUSH_FROM_BYTES)
            recording_flush(recording);
    }
    if (recording->analysis) {
        analysis_accept(recording->analysis, event);
        exports_event(&recording->exports, recording->analysis, event);
    }
    if (recording->view)
        show_live(recording, event);
}

static struct text_list list_arguments(struct recording *recording, char *const *argv)
{
    size_t count = 0;
    while (argv[count])
        count++;
    struct text *items = recording->run_argv = allocate((count + 1) * sizeof *items);
    size_t kept = 0;
    for (size_t bytes = 0; kept < count && (bytes += strlen(argv[kept]) + 1) <= ARGV_BYTES_MAX;
         kept++)
        items[kept] = text_of(argv[kept]);
    if (kept < count)
        items[kept++] = text_of("…");
    return (struct text_list){items, kept};
}

static void describe_run(struct recording *recording, char *const *argv)
{
    const struct options *options = recording->options;
    recording->run = event_blank(EVENT_RUN, 0);
    struct run_event *run = &recording->run.run;
    run->format = TIMELINE_FORMAT;
    run->version = text_of(BENCHLINE_VERSION);
    run->argv = list_arguments(recording, argv);
    run->cwd = text_of(getcwd(recording->cwd, sizeof recording->cwd));
    run->rank = naming_rank();
    run->output = text_of(recording->temporary_path ? basename(recording->temporary_path)
                          : options->final_output   ? options->final_output
                                                    : recording->timeline.path);
    run->phase = options_list(&options->phases);
    run->phase_end = options_list(&options->phase_ends);
    run->metric = options_list(&options->metrics);
    run->follow = options_list(&options->followed);
    run->time = options_list(&options->functions);
    if (options->what_if != UNKNOWN_CHOICE)
        run->what_if = text_of(WHAT_IFS[options->what_if].name);
    run->each = text_of(options->each);
    run->input_withheld = options->input_withheld;
    run->runnable = options->runnable;
    run->online_cpus = options->online_cpus;
    run->interval_ns = options->interval_ns;
    run->no_capture = options->no_capture;
    run->pty = options->pty;
    run->heap = options->heap;
    run->profile = options->profile;
    run->page_bytes = getpagesize();
    if (options->mode == MODE_ATTACH) {
        run->attach_pid = options->pid;
        run->earlier_peak_bytes = footprint_read(options->pid).peak_rss_bytes;
    } else {
        run->buffer = options->buffer;
    }
    run->counts_copies = run->separates_waits = options->mode != MODE_ATTACH;

    cpu_set_t cpus;
    struct sysinfo memory;
    if (uname(&recording->system) == 0) {
        run->host = text_of(recording->system.nodename);
        run->kernel = text_of(recording->system.release);
    }
    if (sched_getaffinity(0, sizeof cpus, &cpus) == 0)
        run->cpus = CPU_COUNT(&cpus);
    if (sysinfo(&memory) == 0)
        run->memory_bytes = (int64_t)memory.totalram * memory.mem_unit;
    run->start_unix_us = clock_read(CLOCK_REALTIME) / MICROSECOND;
}

static bool open_exports(struct recording *recording)
{
    char *paths[EXPORT_KINDS] = {0};
    bool good = true;
    for (int kind = 0; kind < EXPORT_KINDS && good; kind++)
        if (recording->options->exports[kind])
            good = (paths[kind] = naming_expand(recording->options->exports[kind]));
    good = good && exports_open(&recording->exports, paths);
    for (int kind = 0; kind < EXPORT_KINDS; kind++)
        free(paths[kind]);
    return good;
}

static bool open_timeline(struct recording *recording, const char *command)
{
    if (!recording->options->output) {
        bool moves_later;
        naming_open_default(&recording->timeline, command, &moves_later);
        recording->temporary_path = moves_later ? recording->timeline.path : NULL;
        return true;
    }
    char *path = naming_expand(recording->options->output);
    bool clashes = false;
    for (int kind = 0; kind < EXPORT_KINDS && path; kind++)
        clashes |= output_is_path(&recording->exports.files[kind].output, path);
    bool opened = path && !clashes && output_open(&recording->timeline, path, OUTPUT_TIMELINE);
    if (clashes)
        complain("%s cannot be both the timeline and an export", path);
    else if (path && !opened)
        output_complain(path);
    free(path);
    return opened;
}

/* Whether the command reads the file, as in -o job.py python3 job.py. An empty file or an old
 * timeline may still be overwritten. */
static bool is_an_input(const struct output *file, char *const *argv)
{
    struct stat status;
    if (!file->regular || fstat(file->fd, &status) != 0 || !status.st_size)
        return false;
    for (; *argv; argv++) {
        const char *equals = strchr(*argv, '=');
        if (output_is_path(file, *argv) || (equals && output_is_path(file, equals + 1)))
            return !reader_peek(file->path, NULL);
    }
    return false;
}

static bool is_safe(const struct output *file, char *const *argv, const char *protected)
{
    static const char *const STREAMS[] = {"standard input", "standard output", "standard error"};
    const char *clash = output_is_path(file, protected) ? "the command" : NULL;
    if (!clash && argv[0] && is_an_input(file, argv + 1))
        clash = "an argument of the command";
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        clash = output_is_fd(file, fd) ? STREAMS[fd] : clash;
    if (clash)
        complain("cannot write %s: it is also %s", file->path, clash);
    return !clash;
}

bool recording_open(struct recording *recording, const struct options *options, char *const *argv,
                    const char *protected)
{
    *recording = (struct recording){.options = options};
    if (!open_exports(recording))
        return false;
    bool good = open_timeline(recording, argv[0]) && is_safe(&recording->timeline, argv, protected);
    for (int kind = 0; kind < EXPORT_KINDS; kind++)
        good = good && is_safe(&recording->exports.files[kind].output, argv, protected);
    if (!good) {
        recording_discard(recording);
        return false;
    }
    /* A new file gets its first record at once, so that it is valid even if benchline is killed. */
    describe_run(recording, argv);
    encode_event(&recording->first_record, &recording->run);
    buffer_put(&recording->timeline.buffer, buffer_text(&recording->first_record));
    recording->timeline_bytes = (int64_t)recording->first_record.size;
    if (recording->timeline.created)
        output_flush(&recording->timeline);
    return true;
}

void recording_discard(struct recording *recording)
{
    recording->temporary_path = NULL;
    output_discard(&recording->timeline);
    exports_discard(&recording->exports);
    buffer_free(&recording->first_record);
    free(recording->run_argv);
}

/* The exports, and then the timeline. */
#define FILES (EXPORT_KINDS + 1)
#define FILE_AT(recording, index) \
    ((index) < EXPORT_KINDS ? &(recording)->exports.files[index].output : &(recording)->timeline)

void recording_begin(struct recording *recording, int64_t origin_ns, struct writer *view,
                     struct patience patience)
{
    const struct options *options = recording->options;
    for (int i = 0; i < FILES; i++)
        output_never_block(FILE_AT(recording, i), patience);
    output_begin(&recording->timeline);
    /* With O_APPEND, a truncation leaves no hole, and shows in the file's size. */
    if (recording->timeline.regular)
        fcntl(recording->timeline.fd, F_SETFL, O_APPEND);
    output_flush(&recording->timeline);
    exports_begin(&recording->exports, (struct export_plan){.runs = 1, .earliest_unix_us = ABSENT});
    if (!options->quiet || options->live || recording->exports.any)
        recording->analysis =
            analysis_new((struct line_rules){0}, exports_span_sink(&recording->exports));
    if (options->live) {
        recording->view = view;
        recording->listing.style = style_for(STDOUT_FILENO);
    }
    struct sink sink =
        thinning_init(&recording->thinning, (struct sink){accept, recording}, options->live);
    emitter_init(&recording->emitter, sink, clock_now, origin_ns);
    emit_event(&recording->emitter, &recording->run);
    free(recording->run_argv);
    recording->run_argv = NULL;
    recording->flush_due = origin_ns + FLUSH_EVERY;
}

int recording_awaited_fd(const struct recording *recording)
{
    for (int i = 0; i < FILES; i++)
        if (FILE_AT(recording, i)->left)
            return FILE_AT(recording, i)->fd;
    return -1;
}

bool recording_stalled(struct recording *recording)
{
    bool stalled = false;
    for (int i = 0; i < FILES; i++)
        stalled |= FILE_AT(recording, i)->left > FILE_BACKLOG_MAX;
    if (stalled && !recording->stall_noted)
        emit_note(&recording->emitter, NOTE_TIMELINE_STALLED,
                  "The reader of the timeline or of an export fell behind. While it did, the job's "
                  "output and calls were held back, and no samples were taken.");
    recording->stall_noted |= stalled;
    return stalled;
}

int64_t recording_tend(struct recording *recording, int64_t now)
{
    for (int i = 0; i < FILES; i++)
        if (FILE_AT(recording, i)->left)
            output_flush(FILE_AT(recording, i));
    if (now >= recording->flush_due) {
        thinning_tend(&recording->thinning, emitter_time(&recording->emitter, now));
        recording_flush(recording);
        if (now - recording->emitter.origin_ns >= MOVE_HERE_AFTER)
            recording_move_here(recording);
        note_truncation(recording);
        if (recording->view)
            listing_flush(&recording->listing, &recording->view->data);
        recording->flush_due = now + FLUSH_EVERY;
    }
    return recording->flush_due;
}

/* Makes a note of the text, unless it is empty, and frees it. It says where a file went, so it is
 * shown even with -q. */
static void note_location(struct recording *recording, enum note_code code, struct buffer *text)
{
    if (text->size)
        emit_note(&recording->emitter, code, "%s", buffer_string(text));
    if (text->size && recording->options->quiet)
        complain("%s", buffer_string(text));
    buffer_free(text);
}

/* Puts back files that were deleted. That waits until the end, since a job that cleans a folder
 * expects it to stay clean. */
static void recover_files(struct recording *recording)
{
    if (recording->timeline.regular && !recording->timeline.error)
        repair_if_truncated(recording);
    note_truncation(recording);
    struct buffer text = {0};
    for (int i = 0; i < FILES; i++)
        output_recover(FILE_AT(recording, i), &text);
    note_location(recording, NOTE_FILE_REMOVED, &text);
    buffer_free(&recording->first_record);
}

void recording_end(struct recording *recording, struct event *exit)
{
    recording_move_here(recording);
    note_location(recording, NOTE_TIMELINE_ELSEWHERE, &recording->moved_note);
    recover_files(recording);
    if (recording->timeline.error)
        emit_note(&recording->emitter, NOTE_TIMELINE_CUT, "The timeline file is incomplete: %s.",
                  strerror(recording->timeline.error));
    emit_event(&recording->emitter, exit);
    thinning_free(&recording->thinning);
    output_close(&recording->timeline);
}

void recording_close(struct recording *recording, struct buffer *summary, int fd)
{
    struct analysis *analysis = recording->analysis;
    if (!analysis)
        return;
    analysis_finish(analysis);
    findings_derive(analysis);
    if (!recording->options->quiet && !recording->exports.on_stdout) {
        struct style style = style_for(fd);
        summary_write(summary, analysis, &style);
    }
    exports_finish(&recording->exports, (struct runs){&analysis, 1}, NULL);
    analysis_free(analysis);
}
