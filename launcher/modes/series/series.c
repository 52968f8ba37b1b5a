/* --runs, --baseline, --what-if and --each: a series of one side or more, which take turns. Each
 * run is an ordinary one in a forked child, with its output in a log. At the end, the folder that
 * they have filled is read as by --report. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/units.h"
#include "base/utf8.h"
#include "inspect/job/program.h"
#include "modes/naming.h"
#include "modes/recording.h"
#include "modes/series/progress.h"
#include "modes/series/sides.h"
#include "modes/series/steps.h"
#include "modes/series/store.h"

#define TICK SECOND
#define TAIL_BYTES 8192
#define TAIL_LINES 10
#define TAIL_WIDTH 200
#define NO_TIMELINE "/dev/null"

/* One run or warm-up of one side. */
struct turn {
    size_t side;
    int run; /* a warm-up borrows the log of run 1 */
    bool warms_up;
    char name[64];
};

struct series {
    const struct options *options;
    struct sides sides;
    off_t input_start; /* of a file on stdin, or else -1 */
    struct store store;
    struct steps steps;
    struct progress progress;
    struct turn turn;      /* the latest */
    struct buffer failure; /* what stopped the series, to be shown last */
};

/* Opens the exports as a run would, so that a bad name is an error now and not after an hour. A
 * pipe is left alone, since its reader would take the close for the end. */
static bool can_export(const struct series *series, size_t side, const char *program)
{
    struct options trial = series->sides.items[side];
    trial.output = NO_TIMELINE;
    for (int kind = 0; kind < EXPORT_KINDS; kind++) {
        char *path = series->options->exports[kind];
        struct stat status;
        trial.exports[kind] =
            path && stat(path, &status) == 0 && S_ISFIFO(status.st_mode) ? NULL : path;
    }
    struct recording recording;
    if (!recording_open(&recording, &trial, trial.operands, program))
        return false;
    recording_discard(&recording);
    return true;
}

/* A command that is missing should not cost a run of the other side, nor leave a folder behind.
 * Returns 0 or the exit status. */
static int check_side(const struct series *series, size_t side)
{
    const char *name = series->sides.items[side].operands[0];
    side_enter(&series->sides.items[side]);
    struct program program;
    program_inspect(&program, name);
    bool missing = !program.path[0] || (access(program.path, F_OK) != 0 && errno == ENOENT);
    if (missing && !series->options->prepare) { /* which may yet build it */
        complain("cannot run %s: command not found", name);
        return STATUS_NOT_FOUND;
    }
    return can_export(series, side, program.path) ? 0 : STATUS_FAILED;
}

static void put_last_lines(struct buffer *out, const char *log)
{
    char tail[TAIL_BYTES];
    int fd = open(log, O_RDONLY | O_CLOEXEC);
    ssize_t size = pread(fd, tail, sizeof tail, max64(lseek(fd, 0, SEEK_END) - TAIL_BYTES, 0));
    fd_close(&fd);
    if (size <= 0) {
        buffer_puts(out, " It printed nothing.\n");
        return;
    }
    const char *end = tail + size - (tail[size - 1] == '\n');
    const char *line = end;
    for (int lines = 1; line > tail && (line[-1] != '\n' || lines++ < TAIL_LINES);)
        line--;
    buffer_puts(out, " The end of ");
    utf8_show(out, text_of(log));
    buffer_puts(out, ":\n");
    struct buffer scratch = {0};
    for (const char *next; line <= end; line = next + 1) {
        next = memchr(line, '\n', (size_t)(end - line));
        next = next ? next : end;
        buffer_puts(out, "  | ");
        utf8_show_short(out,
                        utf8_strip_escapes((struct text){line, (size_t)(next - line)}, &scratch),
                        TAIL_WIDTH);
        buffer_putc(out, '\n');
    }
    buffer_free(&scratch);
}

static void describe_failure(struct series *series, const char *prefix)
{
    store_move_here(&series->store); /* before the log is named */
    char *log = store_file(&series->store, series->turn.side, series->turn.run, "log");
    int status = series->steps.children.status;
    struct buffer *out = &series->failure;
    buffer_printf(out, "benchline: %s%s ", prefix, series->turn.name);
    if (WIFSIGNALED(status))
        buffer_printf(out, "was killed by %s", label_signal(WTERMSIG(status)).s);
    else if (WEXITSTATUS(status) == STATUS_TIMED_OUT && series->options->timeout_ns != ABSENT)
        buffer_puts(out, "timed out");
    else
        buffer_printf(out, "exited %d", WEXITSTATUS(status));
    buffer_puts(out, ", so the series stopped.");
    put_last_lines(out, log);
    free(log);
}

/* Returns whether it succeeded and the series may go on. `prefix` goes before the turn's name. */
static bool take_step(struct series *series, const char *prefix, bool reads,
                      int (*body)(const void *), const void *argument)
{
    struct steps *steps = &series->steps;
    char *log = store_file(&series->store, series->turn.side, series->turn.run, "log");
    int fd = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC | O_NOCTTY, 0600);
    progress_show(&series->progress, series->turn.name);
    bool started = fd >= 0 && steps_start(steps, reads, fd, body, argument);
    if (!started) {
        progress_clear(&series->progress);
        complain("cannot start %s, with its log in %s: %s", series->turn.name, log,
                 strerror(errno));
        steps->children.status = W_EXITCODE(STATUS_FAILED, 0);
    }
    fd_close(&fd);
    while (started && steps_wait(steps, TICK))
        progress_show(&series->progress, series->turn.name);
    if (steps->children.ended)
        store_tend(&series->store);
    if (started && steps->children.status && !steps->ending_signal)
        describe_failure(series, prefix);
    free(log);
    return !steps->children.status && !steps->ending_signal;
}

static int run_prepare(const void *command)
{
    execl("/bin/sh", "sh", "-c", (const char *)command, (char *)NULL);
    complain("cannot run /bin/sh: %s", strerror(errno));
    return STATUS_FAILED;
}

static int run_command(const void *options)
{
    return run_main(options);
}

/* Only a file can be read again. A pipe's data would go to the first run, and none to the rest. */
static off_t find_input_start(void)
{
    struct stat status;
    bool is_file =
        fstat(STDIN_FILENO, &status) == 0 && (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode));
    return is_file ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
}

static bool input_is_waiting(void)
{
    int bytes;
    return !isatty(STDIN_FILENO) && ioctl(STDIN_FILENO, FIONREAD, &bytes) == 0 && bytes > 0;
}

/* The machine's threads that run or wait for a CPU, apart from this one. */
static int64_t count_runnable(void)
{
    char line[128];
    char *slash = file_read(line, sizeof line, "/proc/loadavg") ? strchr(line, '/') : NULL;
    const char *field = slash ? memrchr(line, ' ', (size_t)(slash - line)) : NULL;
    int64_t count = field ? strtol(field, NULL, 10) : 0;
    return count > 0 ? count - 1 : ABSENT;
}

static bool take_run(struct series *series)
{
    const struct turn *turn = &series->turn;
    struct options *side = &series->sides.items[turn->side];
    char *timeline = store_file(&series->store, turn->side, turn->run, "jsonl");
    side->output = naming_escape(turn->warms_up ? NO_TIMELINE : timeline);
    side->final_output = store_final_file(&series->store, turn->side, turn->run, "jsonl");
    bool reads =
        series->input_start >= 0 && lseek(STDIN_FILENO, series->input_start, SEEK_SET) >= 0;
    side->input_withheld = !reads && input_is_waiting();
    side->online_cpus = sysconf(_SC_NPROCESSORS_ONLN);
    side->runnable = count_runnable();
    bool good = take_step(series, "", reads, run_command, side);
    free(side->output);
    free(side->final_output);
    free(timeline);
    return good;
}

static bool take_turn(struct series *series)
{
    const struct options *side = &series->sides.items[series->turn.side];
    const char *prepare = side->prepare;
    side_enter(side);
    bool good = (!prepare || take_step(series, "--prepare for ", false, run_prepare, prepare)) &&
                take_run(series);
    progress_end_turn(&series->progress, series->turn.side);
    return good;
}

static bool take_rounds(struct series *series, int rounds, bool warms_up)
{
    for (int round = 1; round <= rounds; round++) {
        for (size_t side = 0; side < series->sides.count; side++) {
            struct turn *turn = &series->turn;
            *turn = (struct turn){side, warms_up ? 1 : round, warms_up, ""};
            int size = snprintf(turn->name, sizeof turn->name, "%s %d of %d",
                                warms_up ? "warm-up" : "run", round, rounds);
            if (series->sides.count > 1)
                snprintf(turn->name + size, sizeof turn->name - (size_t)size, " (%s)",
                         folder_of_side(side, series->sides.count).s);
            if (!take_turn(series))
                return false;
        }
    }
    return true;
}

/* The run that was cut short keeps its timeline, under a name that no report reads. */
static void interrupt(struct series *series)
{
    const struct turn *turn = &series->turn;
    steps_stop(&series->steps, series->options->kill_after_ns);
    char *timeline = store_file(&series->store, turn->side, turn->run, "jsonl");
    char *aside = store_file(&series->store, turn->side, turn->run, "interrupted");
    rename(timeline, aside);
    free(timeline);
    free(aside);
    buffer_printf(&series->failure, "benchline: %s stopped the series in %s, which is left out.\n",
                  label_signal(series->steps.ending_signal).s, turn->name);
}

/* Returns how the series ended, as waitpid would say it. */
static int run_all(struct series *series)
{
    const struct options *options = series->options;
    progress_init(&series->progress, options->quiet, series->sides.count,
                  options->warmup + options->runs);
    steps_begin(&series->steps);
    if (take_rounds(series, options->warmup, true))
        take_rounds(series, options->runs, false);
    int ending = series->steps.ending_signal;
    if (ending)
        interrupt(series);
    progress_end(&series->progress);
    store_move_here(&series->store);
    steps_end(&series->steps);
    return ending ? W_EXITCODE(0, ending) : series->steps.children.status;
}

/* A series that stopped before its second side has nothing to judge. */
static int report(const struct series *series)
{
    struct options reading = *series->options;
    if (store_count_sides(&series->store) < 2)
        reading.limits = (struct buffer){0};
    reading.mode = MODE_REPORT;
    reading.operands = (char *[]){series->store.path, NULL};
    reading.operand_count = 1;
    for (int kind = 0; kind < EXPORT_KINDS; kind++)
        if (reading.exports[kind])
            reading.exports[kind] = naming_expand(reading.exports[kind]);
    int status = report_main(&reading);
    for (int kind = 0; kind < EXPORT_KINDS; kind++)
        free(reading.exports[kind]);
    return status;
}

static bool has_readers(const struct options *options)
{
    bool exports = false;
    for (int kind = 0; kind < EXPORT_KINDS; kind++)
        exports |= options->exports[kind] != NULL;
    return exports || !options->quiet || options->limits.size;
}

int series_main(const struct options *options)
{
    struct series series = {.options = options, .input_start = find_input_start()};
    sides_init(&series.sides, options);
    bool opened =
        store_open(&series.store, options->output,
                   series.sides.items[series.sides.count - 1].operands[0], series.sides.count);
    int refusal = opened ? 0 : STATUS_FAILED;
    for (size_t side = 0; side < series.sides.count && !refusal; side++)
        refusal = check_side(&series, side);
    int ending = refusal ? W_EXITCODE(refusal, 0) : run_all(&series);
    int status = 0;
    if (!refusal && has_readers(options) && store_count_sides(&series.store))
        status = report(&series);
    fd_write_all(STDERR_FILENO, series.failure.data, series.failure.size);
    buffer_free(&series.failure);
    store_close(&series.store);
    sides_free(&series.sides);
    if (WIFSIGNALED(ending))
        children_exit_as(ending);
    return ending ? WEXITSTATUS(ending) : status;
}
