/* Finds the programs that ran when output went missing, and asks the table of runtimes about them.
 */
#include "sources/output/missing.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "base/utf8.h"
#include "common/destination.h"
#include "inspect/diagnose/runtime.h"

#define PROGRAMS_KEPT 512
#define FILES_EXAMINED 8
#define SHELL_SIGNAL_BASE 128 /* a shell exits with this and the signal that ended its child */
#define FLUSHED_WITHIN (100 * MILLISECOND) /* of its exit, a program's last output is read */

#define SILENCE_NS (3 * SECOND)
#define SILENCE_SHARE 0.2
#define SILENCE_ALWAYS_NS (60 * SECOND)

struct started {
    pid_t pid;
    int64_t t_ns;
    char *path;
    bool is_final; /* the path leads to the file from here too, so /proc need not be asked */
    enum destination stdout_leads_to;
    bool is_filter; /* it reads from a pipe of the job's own, and writes to another */
};

static void forget(struct missing_output *missing, struct started *program)
{
    free(program->path);
    map_remove(&missing->programs, program);
}

static struct started *remember(struct missing_output *missing, pid_t pid, struct text path,
                                int64_t t_ns)
{
    struct started *program = map_find(&missing->programs, KEY_OF(pid));
    if (program)
        forget(missing, program);
    program = map_add(&missing->programs, KEY_OF(pid), sizeof *program);
    *program = (struct started){pid, t_ns, text_copy(path), path.size && path.data[0] == '/',
                                .stdout_leads_to = DESTINATION_RECORDED};
    return program;
}

void missing_start(struct missing_output *missing, pid_t pid, struct text path, int64_t t_ns)
{
    missing->command = pid;
    remember(missing, pid, path, t_ns)->is_final = true;
}

/* Forgets the oldest program that has ended. */
static void make_room(struct missing_output *missing, const struct tree *tree)
{
    map_each (struct started, program, &missing->programs) {
        if (!tree_find(tree, program->pid)) {
            forget(missing, program);
            return;
        }
    }
}

void missing_hear(struct missing_output *missing, const struct watch *watch,
                  const struct message *message, int64_t t_ns)
{
    pid_t pid = message->record.pid;
    int kind = message->record.kind;
    if (missing->programs.count >= PROGRAMS_KEPT)
        make_room(missing, &watch->tree);
    struct started *program = map_find(&missing->programs, KEY_OF(pid));
    /* A spawned child may have been heard from already. */
    if (kind == WIRE_EXEC || (kind == WIRE_SPAWN && !(program && tree_find(&watch->tree, pid))))
        program = remember(missing, pid, message->text, t_ns);
    if (kind == WIRE_EXEC || (program && program->is_final && kind != WIRE_EXEC_FAILED))
        return;
    /* A relative path holds in that process's folder, or on its PATH. */
    char path[PATH_MAX];
    if (proc_read_link(pid, "exe", path, sizeof path))
        remember(missing, pid, text_of(path), t_ns);
    else if (kind == WIRE_SPAWN)
        remember(missing, pid, message->text, t_ns);
}

/* The inode of the pipe that is the process's stdin, or 0. */
static ino_t input_pipe(pid_t pid)
{
    struct statx status = proc_fd_status(pid, STDIN_FILENO);
    return S_ISFIFO(status.stx_mode) ? status.stx_ino : 0;
}

void missing_hear_own_output(struct missing_output *missing, const struct message *message,
                             int64_t t_ns)
{
    struct started *program = map_find(&missing->programs, KEY_OF(message->record.pid));
    if (!program)
        program = remember(missing, message->record.pid, message->text, t_ns);
    program->stdout_leads_to = message->record.detail == DESTINATION_OWN_PIPE
                                   ? DESTINATION_OWN_PIPE
                                   : DESTINATION_OWN_FILE;
    ino_t input = program->stdout_leads_to == DESTINATION_OWN_PIPE ? input_pipe(program->pid) : 0;
    program->is_filter = input && input != input_pipe(missing->command);
}

static bool ran_at(const struct started *program, const struct watch *watch, int64_t t_ns)
{
    struct departure left = watch->lifecycle.recent[program->pid % LIFECYCLE_RECENT];
    return program->t_ns <= t_ns &&
           (tree_find(&watch->tree, program->pid) ||
            (left.pid == program->pid && emitter_time(watch->emitter, left.at) >= t_ns));
}

/* The program whose runtime is the most likely to buffer output. */
struct suspect {
    const struct runtime *runtime;
    pid_t pid;
    char name[NAME_MAX + 1];
};

struct inquiry {
    struct ending ending;
    struct map examined; /* paths */
    struct suspect suspect;
};

static unsigned help_given(struct ending ending)
{
    return (ending.on_terminal ? HELP_PTY : 0U) |
           (ending.buffer == BUFFER_NONE ? HELP_UNBUFFERED : 0U);
}

static const struct runtime *runtime_of(const struct started *started)
{
    struct program program;
    program_inspect(&program, started->path);
    return runtime_identify(program.image, (struct text){0});
}

static void examine(struct inquiry *inquiry, const struct started *started)
{
    if (inquiry->examined.count == FILES_EXAMINED ||
        map_find(&inquiry->examined, text_of(started->path)))
        return;
    map_add(&inquiry->examined, text_of(started->path), 0);
    const struct runtime *runtime = runtime_of(started);
    struct suspect *suspect = &inquiry->suspect;
    if (!runtime || runtime->helps & help_given(inquiry->ending) ||
        (suspect->runtime && suspect->runtime->reach <= runtime->reach))
        return;
    *suspect = (struct suspect){.runtime = runtime, .pid = started->pid};
    utf8_copy(suspect->name, sizeof suspect->name, text_of(basename(started->path)));
}

/* Among the programs that ran at that time. The last one to start is added after a death, which a
 * wrapper may have taken a while to pass on. */
static struct suspect find_suspect(const struct missing_output *missing, const struct watch *watch,
                                   struct ending ending, int64_t t_ns, bool died)
{
    struct inquiry inquiry = {.ending = ending};
    map_each (const struct started, program, &missing->programs)
        if (died && !map_next(program))
            examine(&inquiry, program);
    map_each (const struct started, program, &missing->programs)
        if (ran_at(program, watch, t_ns) || program->pid == watch->tree.root)
            examine(&inquiry, program);
    map_free(&inquiry.examined);
    return inquiry.suspect;
}

/* Whether the program may have had lines in a buffer, which -b all would have written. */
static bool b_all_would_help(const struct started *program, struct ending ending)
{
    const struct runtime *runtime = runtime_of(program);
    if (runtime && runtime->reach != REACH_STDIO)
        return runtime->reach == REACH_REMEDIED;
    return rescue_content(ending.rescue, program->pid) != STDIO_EMPTY;
}

/* The first such program among those that ran at `t_ns` and wrote to a pipe of the job's own. After
 * a death, files count too, and so do programs that started later if a shell has passed it on.
 * Filters count only then, since one such as sort is silent for good reasons. */
static const struct started *find_own_output(const struct missing_output *missing,
                                             const struct watch *watch, struct ending ending,
                                             int64_t t_ns, bool died)
{
    bool passed_on = died && ending.timeout_ns == ABSENT && WIFEXITED(ending.status);
    size_t examined = 0;
    map_each (const struct started, program, &missing->programs) {
        bool counts = died
                          ? program->stdout_leads_to != DESTINATION_RECORDED
                          : program->stdout_leads_to == DESTINATION_OWN_PIPE && !program->is_filter;
        bool in_time = ran_at(program, watch, t_ns) || (passed_on && program->t_ns > t_ns);
        if (counts && in_time && examined++ < FILES_EXAMINED && b_all_would_help(program, ending))
            return program;
    }
    return NULL;
}

static void note_own_output(struct emitter *emitter, enum note_code code,
                            const struct started *program, const char *fate)
{
    emit_note(emitter, code,
              "Output of %s (pid %d) may have %s in its buffer: it writes to a %s that the job "
              "set up, and those keep their buffering. -b all line-buffers them too.",
              basename(program->path), program->pid, fate,
              program->stdout_leads_to == DESTINATION_OWN_PIPE ? "pipe" : "file");
}

static void note_suspect(struct emitter *emitter, const struct suspect *suspect, const char *fate)
{
    const struct runtime *runtime = suspect->runtime;
    emit_note(emitter, NOTE_OUTPUT_HELD,
              "Output of %s (pid %d) may have %s in %s, which benchline cannot reach. %s%s.",
              suspect->name, suspect->pid, fate, runtime->buffer, runtime->advice,
              runtime->helps & HELP_PTY ? ", or use --pty" : "");
}

static void note_collector(struct emitter *emitter, const struct reader *collector)
{
    emit_note(emitter, NOTE_OUTPUT_HELD,
              "Nothing came on stdout. %s (pid %d) reads a child's output, and may have been "
              "keeping it. Have it pass the output on, as conda run does with --no-capture-output.",
              collector->name, collector->pid);
}

static void note_log(struct emitter *emitter, const struct suspect *suspect, const char *path)
{
    emit_note(emitter, NOTE_OUTPUT_HELD,
              "Lines of %s (pid %d) for %s may have been lost in a buffer of %s's, which benchline "
              "cannot reach. Flush that file after each line.",
              suspect->name, suspect->pid, path, suspect->runtime->name);
}

static int fatal_signal(int status)
{
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - SHELL_SIGNAL_BASE;
    return number > 0 && number < NSIG && number != SIGPIPE ? number : 0;
}

static bool is_crash(int number)
{
    return number == SIGSEGV || number == SIGABRT || number == SIGBUS || number == SIGILL ||
           number == SIGFPE || number == SIGTRAP || number == SIGSYS;
}

/* Whether a line that has no newline yet was neither written nor rescued, and -b none would help.
 */
static bool may_lack_last_words(const struct runtime *runtime, const struct watch *watch,
                                struct ending ending)
{
    const struct job_process *root = tree_find(&watch->tree, watch->tree.root);
    if (ending.buffer == BUFFER_NONE || (runtime && runtime->reach < REACH_REMEDIED) ||
        (root && root->tracking.recorded && root->tracking.coverage != COVERAGE_PRELOAD))
        return false;
    if (ending.timeout_ns == ABSENT)
        return is_crash(fatal_signal(ending.status));
    return rescue_content(ending.rescue, watch->tree.root) == STDIO_UNREAD ||
           (runtime && runtime->reach == REACH_REMEDIED);
}

static void note_death(const struct missing_output *missing, const struct watch *watch,
                       const struct lines *lines, struct ending ending)
{
    bool timed_out = ending.timeout_ns != ABSENT;
    int64_t t_ns = timed_out ? ending.timeout_ns : emitter_now(watch->emitter);
    struct suspect suspect = find_suspect(missing, watch, ending, t_ns, !timed_out);
    const struct runtime *runtime = suspect.runtime;
    const struct started *left_alone =
        find_own_output(missing, watch, ending, timed_out ? t_ns : t_ns - FLUSHED_WITHIN, true);
    if (runtime && (runtime->reach == REACH_HELD ||
                    (runtime->reach == REACH_UNSURE && !lines->silence.saw_small_write)))
        note_suspect(watch->emitter, &suspect, "been lost");
    else if (runtime && ending.unflushed_log)
        note_log(watch->emitter, &suspect, ending.unflushed_log);
    else if (left_alone)
        note_own_output(watch->emitter, NOTE_OUTPUT_HELD, left_alone, "been lost");
    else if (ending.collector.pid && lines->silence.last_output_ns == ABSENT)
        note_collector(watch->emitter, &ending.collector);
    else if (!lines->any_rescued && may_lack_last_words(runtime, watch, ending))
        emit_note(watch->emitter, NOTE_UNFINISHED_LINE,
                  "An unfinished last line may be lost; -b none shows it.");
}

static bool is_long(struct gap gap, const struct watch *watch)
{
    return gap.length_ns >= SILENCE_ALWAYS_NS ||
           (gap.length_ns >= SILENCE_NS &&
            ratio(gap.length_ns, emitter_now(watch->emitter)) >= SILENCE_SHARE);
}

/* A pipeline such as `find | sort` is silent for good reasons, so a late one gets no warning. */
static void note_silence(const struct missing_output *missing, const struct watch *watch,
                         const struct silence *silence, struct ending ending)
{
    bool was_long = is_long(silence->longest, watch);
    struct gap gap = was_long ? silence->longest : silence->before_phase;
    if (!gap.length_ns)
        return;
    char fate[64];
    snprintf(fate, sizeof fate, "waited for %s", label_duration(gap.length_ns).s);
    int64_t t_ns = gap.ended_ns - min64(FLUSHED_WITHIN, gap.length_ns / 2);
    struct suspect suspect =
        was_long ? find_suspect(missing, watch, ending, t_ns, false) : (struct suspect){0};
    const struct started *left_alone = find_own_output(missing, watch, ending, t_ns, false);
    if (suspect.runtime && suspect.runtime->reach == REACH_HELD)
        note_suspect(watch->emitter, &suspect, fate);
    else if (left_alone)
        note_own_output(watch->emitter, NOTE_OUTPUT_LATE, left_alone, fate);
}

void missing_note(const struct missing_output *missing, const struct watch *watch,
                  const struct lines *lines, struct ending ending)
{
    if (ending.buffer == BUFFER_KEEP)
        return;
    if (ending.timeout_ns != ABSENT || fatal_signal(ending.status))
        note_death(missing, watch, lines, ending);
    else
        note_silence(missing, watch, &lines->silence, ending);
}

void missing_free(struct missing_output *missing)
{
    map_each (struct started, program, &missing->programs)
        free(program->path);
    map_free(&missing->programs);
}
