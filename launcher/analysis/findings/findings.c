/* One function for each finding. docs/numbers.md lists them for users. */
#include "analysis/findings/findings.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/units.h"

#define WRITE_COST_NS 1000 /* roughly what a small write to a pipe takes */
#define MANY_WRITES 10000
#define MANY_UNEXPLAINED_WRITES 500000
#define WRITES_NOTICEABLE_SHARE 0.05

#define STALL_SHARE 0.2
#define THROUGHOUT_SHARE 0.8
#define STALL_ALWAYS_NS (60 * SECOND)

/* Only the functions here can reach into it, so that a rule cannot change the figures. */
struct findings {
    struct analysis *target;
};

static struct finding *add_to(struct findings *findings, bool is_minor, const char *code,
                              struct buffer *text)
{
    struct analysis *target = findings->target;
    struct buffer *list = is_minor ? &target->minor_findings : &target->findings;
    struct finding finding = {code, .text = pool_copy(&target->pool, text->data, text->size)};
    buffer_free(text);
    buffer_append(list, &finding, sizeof finding);
    return BUFFER_ITEMS(list, struct finding) + BUFFER_COUNT(list, struct finding) - 1;
}

void findings_add(struct findings *findings, const char *code, const char *format, ...)
{
    struct buffer text = {0};
    BUFFER_FORMAT(&text, format);
    add_to(findings, false, code, &text);
}

void findings_note(struct findings *findings, enum note_code code, const char *format, ...)
{
    struct buffer text = {0};
    BUFFER_FORMAT(&text, format);
    analysis_set_note(findings->target, note_code_text(code), buffer_text(&text));
    buffer_free(&text);
}

char *findings_take_note(struct findings *findings, enum note_code code)
{
    struct note *note = map_find(&findings->target->notes, note_code_text(code));
    char *text = note ? note->text : NULL;
    if (note)
        map_remove(&findings->target->notes, note);
    return text;
}

struct text finding_command(const char *text)
{
    const char *mark = strstr(text, FINDING_COMMAND);
    return text_of(mark ? mark + strlen(FINDING_COMMAND) : "");
}

static void promote_note(struct findings *findings, enum note_code code)
{
    char *text = findings_take_note(findings, code);
    if (text)
        findings_add(findings, NOTE_KINDS[code].finding, "%s", text);
    free(text);
}

#define PTY_FOR_LINES ". If its output is late, use --pty"

static const char *why_not_covered(enum reason reason)
{
    switch (reason) {
    case REASON_STATIC:
        return "it is statically linked. Use --ptrace always";
    case REASON_STRIPPED:
        return "it is static and stripped of its symbols. Keep them, or link it dynamically";
    case REASON_NO_LIBC:
        return "it is static and seems not to use the C library, like a Go program" PTY_FOR_LINES;
    case REASON_PTRACE_REFUSED:
        return "it is static, and ptrace was refused. Allow ptrace (in a "
               "container, --cap-add SYS_PTRACE), or link it dynamically" PTY_FOR_LINES;
    case REASON_PTRACE_UNAVAILABLE:
        return "it is static, and ptrace is supported on x86-64 only. Link it "
               "dynamically" PTY_FOR_LINES;
    case REASON_PRIVILEGED:
        return "it gains privileges, so the loader ignores LD_PRELOAD. Put benchline "
               "after it (sudo benchline ...)";
    case REASON_ENVIRONMENT:
        return "its environment was cleared or replaced. Put benchline after "
               "what does that (env -i benchline ...)" PTY_FOR_LINES;
    case REASON_FOREIGN:
        return "it is built for another architecture" PTY_FOR_LINES;
    case REASON_NO_SHIM:
        return "benchline could not set up its shim. Check $TMPDIR and the installation";
    case REASON_ATTACHED:
        return "-p sees no calls and no lines, unless --follow names a log. Start the job under "
               "benchline for those";
    case REASON_SILENT:
        return "it never reported. It may have ended while loading, or run under a seccomp filter. "
               "If it runs as another user or in a container, start benchline there";
    case REASON_NO_REGISTERS:
        return "it is static, and this kernel or sandbox gives ptrace no debug "
               "registers. Link it dynamically";
    case REASON_SECCOMP:
        return "it runs under a seccomp filter that forbids benchline's system calls";
    case REASON_FOLDER_REMOVED:
        return "benchline's temporary folder had been deleted when it started. Set TMPDIR to a "
               "place that is not cleaned";
    case REASON_BRIEF:
        return "it ended before benchline could look at it, and was most likely static";
    case REASON_COUNT:
        break;
    }
    return "the timeline does not say why";
}

/* A static program without libc, as in Go, has no malloc_trim and cannot load CUDA. So it gets no
 * warning, and neither does a short helper. The summary names both on its line about calls. Where
 * there are such programs, those that ended too soon to be identified are taken for more of them.
 */
static bool is_minor_gap(const struct analysis *analysis, int reason)
{
    bool too_soon =
        reason == REASON_BRIEF || (reason == REASON_SILENT && !analysis->helpers.unknown_did_work);
    return analysis->helpers.are_slight || reason == REASON_NO_LIBC ||
           (too_soon && analysis->processes.uncovered[REASON_NO_LIBC].count);
}

static void not_covered(struct findings *findings, const struct analysis *analysis)
{
    const struct processes *processes = &analysis->processes;
    for (int reason = 0; reason <= REASON_COUNT; reason++) {
        const struct uncovered *uncovered = &processes->uncovered[reason];
        bool note_says_more = reason == REASON_SECCOMP && analysis_note(analysis, NOTE_SECCOMP);
        if (!uncovered->count || note_says_more)
            continue;
        struct buffer text = {0};
        buffer_printf(&text, "Calls could not be seen in %s (pid %" PRId64 ")",
                      uncovered->first.name, uncovered->first.pid);
        if (uncovered->count > 1)
            buffer_printf(&text, " and %" PRId64 " more like it", uncovered->count - 1);
        buffer_printf(&text, ": %s.",
                      reason == REASON_ATTACHED && analysis->run.follow.count
                          ? "-p sees no calls. Start the job under benchline for those"
                          : why_not_covered((enum reason)reason));
        add_to(findings, is_minor_gap(analysis, reason), "not_covered", &text);
    }
    if (analysis->coverage == RUN_COVERED_NONE && !processes->uncovered_programs)
        findings_add(findings, "not_covered",
                     "Calls could not be seen: the timeline records no process.");
    promote_note(findings, NOTE_SECCOMP);
    promote_note(findings, NOTE_BLIND_SPOT);
    promote_note(findings, NOTE_ELSEWHERE);
}

static void functions_not_covered(struct findings *findings, const struct analysis *analysis)
{
    const struct functions *functions = &analysis->functions;
    bool any_matched = false;
    map_each (const struct timed_function, function, &functions->names) {
        struct buffer more = {0};
        if (function->problems > 1)
            buffer_printf(&more, " The timeline has %" PRId64 " more such %s.",
                          function->problems - 1,
                          plural(function->problems - 1, "reason", "reasons"));
        if (function->problems || !function->symbols.count)
            findings_add(findings, "not_covered", "--time %s: %s%s", map_key(function).data,
                         function->problem ? function->problem
                                           : "it had matched nothing when the timeline ended.",
                         buffer_string(&more));
        any_matched |= function->symbols.count > 0;
        buffer_free(&more);
    }
    /* A process that is not covered at all has a finding already. */
    if (functions->unseen_program && analysis->coverage == RUN_COVERED_FULL &&
        (any_matched || analysis->processes.count > 1))
        findings_add(findings, "not_covered",
                     "--time cannot see into %s, which is static. Link it dynamically.",
                     functions->unseen_program);
}

static void events_dropped(struct findings *findings, const struct analysis *analysis)
{
    char *noted = findings_take_note(findings, NOTE_EVENTS_DROPPED);
    int64_t dropped = or_zero(analysis->exit.dropped);
    if (dropped)
        findings_add(findings, "events_dropped",
                     "%" PRId64
                     " %s lost, so counts and totals are too low. Either benchline could not "
                     "keep up, or a process had run out of file descriptors.",
                     dropped, plural(dropped, "event was", "events were"));
    else if (noted)
        findings_add(findings, "events_dropped",
                     "Events were lost, so counts and totals are too low.");
    free(noted);
}

/* How many lines had a write of their own. If some lines are not recorded, the kernel's count of
 * writes for the whole job is used. That includes other writes, so its threshold is much higher. */
static int64_t count_line_writes(const struct analysis *analysis)
{
    int64_t recorded = analysis->stdout_lines;
    if (analysis->exit.write_calls != ABSENT) /* a job may write many lines at a time */
        recorded = min64(recorded, analysis->exit.write_calls);
    int64_t for_calls = 2 * analysis->accounts.returns;
    int64_t all = or_zero(max64(analysis->memory.highest.write_calls, analysis->exit.write_calls)) -
                  for_calls;
    bool some_unrecorded = analysis->run.no_capture || analysis->run.buffer == BUFFER_ALL;
    return some_unrecorded && all >= MANY_UNEXPLAINED_WRITES ? all : recorded;
}

static void buffering_cost(struct findings *findings, const struct analysis *analysis)
{
    if (analysis->run.buffer == BUFFER_KEEP || analysis->run.attach_pid != ABSENT)
        return;
    struct buffer who = {0};
    const struct process_figures *busiest = &analysis->processes.busiest;
    if (busiest->pid)
        buffer_printf(&who, ", most likely from %s (pid %" PRId64 ")", busiest->name, busiest->pid);
    int64_t count = count_line_writes(analysis);
    int64_t cost = round64((double)count * WRITE_COST_NS);
    if (analysis->cpu_ns != ABSENT)
        cost = min64(cost, analysis->cpu_ns);
    if (count >= MANY_WRITES && ratio(cost, analysis->wall_ns) >= WRITES_NOTICEABLE_SHARE)
        findings_add(findings, "buffering_cost",
                     "Line buffering may have cost the job about %s (an estimate), for %" PRId64
                     " writes%s. -b keep avoids that, but lines then arrive late.",
                     label_duration(cost).s, count, buffer_string(&who));
    buffer_free(&who);
}

/* Among several ordinary waits none stands out, and the threads' lines say more. */
static void report_waits(struct findings *findings, const struct state_interval *interval,
                         const struct threads *threads)
{
    const char *waits = interval->evidence;
    bool has_several = strchr(waits, '\n');
    bool any_stuck = false;
    bool any_line = false;
    map_each (const struct job_thread, thread, &threads->by_tid) {
        any_stuck |= !thread->record.routine;
        any_line |= thread->site && thread->site->file;
    }
    struct buffer text = {0};
    buffer_printf(&text, "The job was blocked for %s, from %s on",
                  label_duration(interval->longest_ns).s,
                  label_duration(interval->longest_since_ns).s);
    if (!has_several || any_stuck || !any_line)
        buffer_printf(&text, ": %.*s", (int)strcspn(waits, "\n"), waits);
    buffer_puts(&text, has_several && !threads->by_tid.count
                           ? ". --export-json has the other waits."
                           : ".");
    add_to(findings, threads_have_deadlock(threads), VERDICT_NAMES[VERDICT_BLOCKED], &text)->waits =
        waits;
}

static void deadlock(struct findings *findings, const struct analysis *analysis)
{
    const struct threads *threads = &analysis->threads.latest;
    struct buffer cycle = {0};
    if (threads_put_deadlock(&cycle, threads))
        findings_add(findings, "deadlock", "Deadlock %s %s: %s.",
                     threads->blocked_since_ns == ABSENT ? "at" : "since",
                     label_duration(threads->blocked_since_ns == ABSENT ? threads->t_ns
                                                                        : threads->blocked_since_ns)
                         .s,
                     buffer_string(&cycle));
    buffer_free(&cycle);
}

/* An endless loop looks like useful work, except that its output has stopped. */
static void put_silence(struct buffer *text, const struct analysis *analysis)
{
    if (analysis->intervals.silent_since_ns)
        buffer_printf(text, " Its last output, call or mark was at %s.",
                      label_duration(analysis->intervals.silent_since_ns).s);
}

static void report_evidence(struct findings *findings, const struct analysis *analysis, int verdict,
                            const struct state_interval *interval, int64_t length)
{
    struct buffer text = {0};
    buffer_printf(&text, "The job was %s%s for %s of its %s", VERDICT_NAMES[verdict],
                  verdict == VERDICT_STARVED ? " of CPU time" : "", label_duration(length).s,
                  label_duration(analysis->wall_ns).s);
    if (ratio(length, analysis->wall_ns) < THROUGHOUT_SHARE)
        buffer_printf(&text, ", %s %s",
                      length == interval->longest_ns ? "starting at"
                                                     : "with the longest spell starting at",
                      label_duration(interval->longest_since_ns).s);
    buffer_printf(&text, ". %s", interval->evidence);
    if (verdict != VERDICT_BLOCKED)
        put_silence(&text, analysis);
    add_to(findings, false, VERDICT_NAMES[verdict], &text);
}

static void stalls(struct findings *findings, const struct analysis *analysis)
{
    for (int verdict = VERDICT_BLOCKED; verdict <= VERDICT_PAGING; verdict++) {
        const struct state_intervals *all = &analysis->intervals;
        bool at_timeout = all->timed_out && all->timeout_verdict == verdict;
        const struct state_interval *interval = at_timeout && verdict == VERDICT_BLOCKED
                                                    ? &all->until_timeout
                                                    : &all->by_verdict[verdict];
        /* Many short waits are normal, so for `blocked` only the longest counts. */
        int64_t length = verdict == VERDICT_BLOCKED ? interval->longest_ns : interval->total_ns;
        if (!interval->evidence ||
            !(at_timeout || length >= STALL_ALWAYS_NS ||
              (length >= STALL_MIN_NS && ratio(length, analysis->wall_ns) >= STALL_SHARE)))
            continue;
        if (at_timeout) /* the note has the same evidence */
            free(findings_take_note(findings, NOTE_TIMEOUT));
        if (interval->has_waits)
            report_waits(findings, interval, &analysis->threads.latest);
        else
            report_evidence(findings, analysis, verdict, interval, length);
    }
}

/* A server is often run until a timeout, so an idle one gets no note. */
static void idle_at_timeout(struct findings *findings, const struct analysis *analysis)
{
    if (analysis->intervals.timed_out && analysis->intervals.timeout_verdict == INTERVAL_IDLE)
        free(findings_take_note(findings, NOTE_TIMEOUT));
}

static void silent_at_timeout(struct findings *findings, const struct analysis *analysis)
{
    char *note =
        analysis->intervals.silent_since_ns ? findings_take_note(findings, NOTE_TIMEOUT) : NULL;
    struct buffer silence = {0};
    put_silence(&silence, analysis);
    if (note)
        findings_note(findings, NOTE_TIMEOUT, "%s%s", note, buffer_string(&silence));
    free(note);
    buffer_free(&silence);
}

/* Waiting for the GPU is normal, but at a timeout it may mean that a kernel hangs. */
static void gpu_hang(struct findings *findings, const struct analysis *analysis)
{
    const struct state_intervals *all = &analysis->intervals;
    if (!all->timed_out || all->timeout_verdict != INTERVAL_GPU_WAIT)
        return;
    free(findings_take_note(findings, NOTE_TIMEOUT));
    findings_add(
        findings, VERDICT_NAMES[VERDICT_BLOCKED],
        "The job was still waiting for the GPU at the timeout: a kernel is slow, or hangs. %s",
        all->until_timeout.evidence);
}

void findings_derive(struct analysis *analysis)
{
    struct findings *findings = &(struct findings){analysis};
    findings_add_notes(findings, analysis);
    promote_note(findings, NOTE_OOM_KILL);
    not_covered(findings, analysis);
    functions_not_covered(findings, analysis);
    events_dropped(findings, analysis);
    deadlock(findings, analysis);
    stalls(findings, analysis);
    idle_at_timeout(findings, analysis);
    gpu_hang(findings, analysis);
    silent_at_timeout(findings, analysis);
    promote_note(findings, NOTE_OUTPUT_HELD); /* a guess, so it follows what was seen of a hang */
    findings_on_gpu(findings, analysis);
    promote_note(findings, NOTE_GPU_WORK_UNAWAITED);
    findings_on_memory(findings, analysis);
    buffering_cost(findings, analysis);
    promote_note(findings, NOTE_SURVIVORS);
}
