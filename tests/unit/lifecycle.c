/* Process records, when news comes late, out of order or not at all. */
#include "tests/unit/job.h"

#define CHILD (ROOT + 1)

/* The records of one process so far, such as "start job preload, exit job preload". */
static void check_story(pid_t pid, const char *expected, int line)
{
    static const char *const CHANGES[] = {"start", "exec", "exit"};
    struct buffer story = {0};
    for (size_t i = 0; i < job.count; i++) {
        const struct process_event *process = &job.events[i].process;
        if (job.events[i].type == EVENT_PROCESS && process->pid == pid)
            buffer_printf(&story, "%s%s %s %s", story.size ? ", " : "", CHANGES[process->event],
                          job.texts[i],
                          process->coverage == COVERAGE_NONE ? REASON_NAMES[process->reason]
                                                             : COVERAGE_NAMES[process->coverage]);
    }
    check(!strcmp(buffer_string(&story), expected), buffer_string(&story), __FILE__, line);
    buffer_free(&story);
}

#define CHECK_STORY(pid, expected) check_story(pid, expected, __LINE__)

static struct fake_process *start_with_child(void)
{
    start_job(ABSENT);
    hear(WIRE_LOADED, ROOT, 0, "job");
    tick();
    return start_process(CHILD, ROOT);
}

static void each_program_has_one_record(void)
{
    start_with_child();
    hear(WIRE_EXEC, ROOT, 0, "/missing");
    hear(WIRE_EXEC_FAILED, ROOT, 0, "");
    pass_time(2 * SECOND);
    hear(WIRE_EXEC, ROOT, 0, "/next");
    process_of(ROOT)->stat.stack_start++;
    tick();
    hear(WIRE_LOADED, ROOT, 0, "next");
    pass_time(2 * SECOND);
    process_of(ROOT)->alive = false;
    tick();
    CHECK_STORY(ROOT, "start job preload, exec next preload, exit next preload");
}

static void a_static_command_is_named_soon_unless_the_tracer_may_speak(bool traced)
{
    start_job(ABSENT)->kind = PROGRAM_STATIC;
    job.watch.lifecycle.setting.traced = traced;
    pass_time(200 * MS);
    CHECK_STORY(ROOT, traced ? "" : "start job ptrace_refused");
    pass_time(2 * SECOND);
    CHECK_STORY(ROOT, "start job ptrace_refused");
}

static void silence_is_judged_only_when_it_is_sure(bool has_shim)
{
    start_job(ABSENT)->has_shim = has_shim;
    pass_time(900 * MS);
    CHECK_STORY(ROOT, "");
    pass_time(10 * SECOND);
    CHECK_STORY(ROOT, has_shim ? "" : "start job silent"); /* with the shim, it is still loading */
}

static void a_lost_load_record_is_presumed_and_a_late_one_adds_nothing(void)
{
    start_job(ABSENT)->connected = true;
    pass_time(2 * SECOND);
    hear(WIRE_LOADED, ROOT, 0, "job");
    CHECK_STORY(ROOT, "start job preload");
}

static void an_uncovered_child_is_recorded_however_short(void)
{
    start_with_child()->alive = false;
    hear(WIRE_SPAWN, CHILD, 0, "/static");
    hear(WIRE_SPAWN, CHILD + 1, WIRE_ENV_LOST, "/bin/bare");
    end_job();
    CHECK_STORY(CHILD, "start static static, exit static static");
    CHECK_STORY(CHILD + 1, "start bare environment, exit bare environment");
}

static void late_news_starts_no_new_process(bool child_has_ended)
{
    start_with_child()->alive = !child_has_ended;
    hear(WIRE_LOADED, CHILD, 0, "quick");
    tick();
    hear(WIRE_SPAWN, CHILD, 0, "/bin/quick");
    lifecycle_heard_from(&job.watch.lifecycle, CHILD, 0);
    pass_time(2 * SECOND);
    CHECK_STORY(CHILD, child_has_ended ? "start quick preload, exit quick preload"
                                       : "start quick preload");
}

static void a_fork_has_its_parents_coverage_until_it_execs(void)
{
    struct fake_process *child = start_with_child();
    child->stat.forked_only = true;
    struct wire_forks forks = {.any = true, .pids = {CHILD}};
    tree_adopt_forks(&job.watch.tree, &forks);
    pass_time(100 * MS);
    CHECK_STORY(CHILD, "start job preload");
    child->stat = (struct proc_stat){.name = "raw", .state = 'S', .ppid = ROOT, .stack_start = 2};
    child->kind = PROGRAM_STATIC;
    pass_time(200 * MS);
    CHECK_STORY(CHILD, "start job preload, exec raw static");
}

static void a_process_outside_the_tree_ends_when_it_does(void)
{
    struct fake_process *task = start_with_child();
    task->stat.ppid = 1;
    task->connected = true;
    hear(WIRE_LOADED, CHILD, 0, "task");
    pass_time(2 * SECOND);
    CHECK(has_note("elsewhere"));
    CHECK_STORY(CHILD, "start task preload");
    CHECK_EQUAL(nth_event(EVENT_SAMPLE, count_events(EVENT_SAMPLE) - 1)->sample.procs, 1);
    task->alive = false;
    tick();
    CHECK_STORY(CHILD, "start task preload, exit task preload");
}

/* Like Go's compiler, which `go` starts by a raw system call. */
static void an_unannounced_program_is_judged_by_what_was_seen_of_it(void)
{
    start_with_child()->alive = false;
    for (pid_t pid = CHILD; pid < CHILD + 3; pid++) {
        struct fake_process *tool = start_process(pid, ROOT);
        tool->kind = PROGRAM_STATIC;
        snprintf(tool->stat.name, PROC_NAME_MAX, "%s", pid == CHILD + 2 ? "link" : "compile");
        tree_add(&job.watch.tree, pid, ROOT);
        watch_tick(&job.watch, job.now);
        if (pid == CHILD) /* the others end before the first look at their file */
            tick();
        tool->alive = false;
        tool->kind = PROGRAM_DYNAMIC; /* as is whatever cannot be read */
        pass_time(100 * MS);
    }
    CHECK_STORY(CHILD, "start compile static, exit compile static");
    CHECK_STORY(CHILD + 1, "start compile static, exit compile static");
    CHECK_STORY(CHILD + 2, "start link brief, exit link brief");
}

static void a_program_that_was_exiting_at_the_first_look_is_brief(void)
{
    struct fake_process *tool = start_with_child();
    tool->stat = (struct proc_stat){.name = "asm", .state = 'R', .ppid = ROOT, .threads = 1};
    tree_add(&job.watch.tree, CHILD, ROOT);
    tick();
    tool->alive = false;
    pass_time(100 * MS);
    CHECK_STORY(CHILD, "start asm brief, exit asm brief");
}

static void a_fork_that_soon_execs_has_one_record(void)
{
    start_with_child()->stat.forked_only = true;
    struct wire_forks forks = {.any = true, .pids = {CHILD}};
    tree_adopt_forks(&job.watch.tree, &forks);
    pass_time(20 * MS);
    hear(WIRE_EXEC, CHILD, 0, "/next");
    hear(WIRE_LOADED, CHILD, 0, "next");
    CHECK_STORY(CHILD, "start next preload");
}

int main(void)
{
    a_fork_that_soon_execs_has_one_record();
    an_unannounced_program_is_judged_by_what_was_seen_of_it();
    a_program_that_was_exiting_at_the_first_look_is_brief();
    each_program_has_one_record();
    for (int flag = 0; flag < 2; flag++) {
        a_static_command_is_named_soon_unless_the_tracer_may_speak(flag);
        silence_is_judged_only_when_it_is_sure(flag);
        late_news_starts_no_new_process(flag);
    }
    a_lost_load_record_is_presumed_and_a_late_one_adds_nothing();
    an_uncovered_child_is_recorded_however_short();
    a_fork_has_its_parents_coverage_until_it_execs();
    a_process_outside_the_tree_ends_when_it_does();
    return 0;
}
