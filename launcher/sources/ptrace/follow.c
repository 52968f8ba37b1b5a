/* Acts on each ptrace stop.
 *
 * The tracer seizes the command before its exec, and the kernel then reports every new thread and
 * child. At an exec it reads the program's symbols, sets stdout's buffering flag, arms the
 * breakpoints and sends the load record in the shim's place. A breakpoint at a function's entry
 * starts a call and sets one more at its return address. Other signals are passed on unchanged. At
 * the exit stop of a killed process its memory is still there, so its unflushed stdout is rescued.
 *
 * A breakpoint that fires with no tracer kills the program. So to leave, the tracer interrupts each
 * thread, and at its next stop clears the breakpoints and detaches. */
#include "sources/ptrace/follow.h"

#include <errno.h>

#if defined(__x86_64__)

#include <elf.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/map.h"
#include "base/proc.h"
#include "common/destination.h"
#include "inspect/diagnose/stdio_peek.h"
#include "inspect/job/program.h"
#include "process/limits.h"

#define MUSL_MODE_CHOSEN 64 /* F_SVB: it then keeps the line buffering with which it starts */
#define MUSL_BUFFER_SIZE_OFFSET 96
#define RESCUES_REMEMBERED 64
#define TERM_CHECKED_EVERY 256 /* stops */
#define RELEASE_STREAMS_AFTER_NS (20 * MILLISECOND)

struct known_image {
    struct image image;
    struct trap_plan plan;
};

struct follower {
    struct launcher_link *link;
    struct follow_setting setting;
    struct map tasks;  /* struct task, by tid */
    struct map images; /* struct known_image, by file */
    bool leaving;
    pid_t rescued[RESCUES_REMEMBERED];
};

int follow_seize(pid_t pid)
{
    long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                   PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
    return ptrace(PTRACE_SEIZE, pid, NULL, options) == 0 ? 0 : errno;
}

static uint64_t auxiliary_value(pid_t tid, uint64_t type)
{
    struct buffer vector = {0};
    proc_read_whole(tid, "auxv", &vector);
    uint64_t value = 0;
    buffer_each (const Elf64_auxv_t, entry, &vector)
        if (entry->a_type == type)
            value = entry->a_un.a_val;
    buffer_free(&vector);
    return value;
}

/* Sets the task up for the program that it runs, by its own /proc entry: a new thread may report
 * before its parent does, or after the parent has gone. */
static void learn_program(struct follower *follower, struct task *task)
{
    struct breakpoints *breakpoints = &task->breakpoints;
    struct path executable = path_of("/proc/%d/exe", breakpoints->tid);
    struct stat status = {0};
    stat(executable.s, &status);
    uint64_t key[] = {status.st_dev, status.st_ino, (uint64_t)status.st_ctim.tv_nsec};
    struct known_image *known = map_find(&follower->images, KEY_OF(key));
    bool is_new = !known;
    if (is_new) {
        known = map_add(&follower->images, KEY_OF(key), sizeof *known);
        image_inspect(&known->image, executable.s);
    }
    *breakpoints =
        (struct breakpoints){.tid = breakpoints->tid, .image = &known->image, .plan = &known->plan};
    if (known->image.is_static)
        breakpoints->bias = auxiliary_value(breakpoints->tid, AT_ENTRY) - known->image.entry;
    if (is_new)
        breakpoints_plan(&known->plan, breakpoints);
    task->in_call = task->interrupted = task->has_returned = false;
}

static void send_load_record(const struct follower *follower, const struct task *task, bool armed,
                             uint32_t flags)
{
    struct proc_stat stat;
    if (!task->breakpoints.image->is_static || !proc_read_stat(task->pid, &stat))
        return;
    struct wire_record record = task_record(task, WIRE_LOADED);
    record.detail = (uint8_t)(armed ? task->breakpoints.image->cover : COVER_NO_REGISTERS);
    record.flags = flags;
    record.result = stat.ppid;
    task_send(follower->link, record, text_of(stat.name));
}

/* So that a dynamic program which sends no load record is noticed, however short its life. */
static void announce_exec(const struct follower *follower, const struct task *task)
{
    struct proc_stat stat;
    char path[WIRE_TEXT_MAX];
    if (task->breakpoints.image->is_static || !proc_read_stat(task->pid, &stat) ||
        !proc_read_link(task->pid, "exe", path, sizeof path))
        return;
    struct wire_record record = task_record(task, WIRE_EXEC);
    record.result = stat.ppid;
    task_send(follower->link, record, text_of(path));
}

static void set_bits(pid_t tid, uint64_t address, long bits)
{
    errno = 0;
    long word = ptrace(PTRACE_PEEKDATA, tid, address, NULL);
    if (!errno)
        ptrace(PTRACE_POKEDATA, tid, address, word | bits);
}

static enum destination destination_of_stdout(const struct wire_page *page, pid_t pid)
{
    struct recorded_files recorded = {
        {page->streams[0].identity, page->streams[1].identity}, getenv(WIRE_ENV_FOLLOW), page};
    struct stat file;
    return stat(path_of("/proc/%d/fd/1", pid).s, &file) == 0 ? destination_of(&file, &recorded)
                                                             : DESTINATION_NONE;
}

static void report_own_output(const struct follower *follower, const struct task *task,
                              enum destination destination)
{
    struct proc_stat stat;
    struct wire_record record = task_record(task, WIRE_OWN_OUTPUT);
    record.detail = (uint8_t)destination;
    if (destination != DESTINATION_NONE && proc_read_stat(task->pid, &stat))
        task_send(follower->link, record, text_of(stat.name));
}

static void set_buffering(const struct follower *follower, const struct task *task)
{
    const struct breakpoints *program = &task->breakpoints;
    const struct image *image = program->image;
    enum buffer_mode mode = follower->setting.buffer;
    if (mode == BUFFER_KEEP || (!image->glibc_stdout && !image->musl_stdout))
        return;
    enum destination destination = destination_of_stdout(follower->link->page, task->pid);
    if (!destination_gets_lines(destination, mode == BUFFER_ALL)) {
        report_own_output(follower, task, destination);
        return;
    }
    if (image->glibc_stdout)
        set_bits(program->tid, image->glibc_stdout + program->bias,
                 mode == BUFFER_NONE ? GLIBC_UNBUFFERED : GLIBC_LINE_BUFFERED);
    if (image->musl_stdout)
        set_bits(program->tid, image->musl_stdout + program->bias, MUSL_MODE_CHOSEN);
    if (mode == BUFFER_NONE && image->musl_stdout)
        ptrace(PTRACE_POKEDATA, program->tid,
               image->musl_stdout + program->bias + MUSL_BUFFER_SIZE_OFFSET, 0L);
}

/* The kernel withholds a set-user-ID program's privileges while it is traced, and that has happened
 * by the exec stop. So it is let go and made to exec itself again. */
static bool restart_if_privileged(pid_t pid)
{
    struct program program;
    program_inspect(&program, path_of("/proc/%d/exe", pid).s);
    if (program.kind == PROGRAM_PRIVILEGED && geteuid() != 0)
        breakpoints_repeat_exec(pid, auxiliary_value(pid, AT_EXECFN));
    return program.kind == PROGRAM_PRIVILEGED;
}

/* In one record, since only the latest note of a kind is shown. */
static void report_blind_spots(const struct follower *follower, const struct task *task)
{
    struct buffer names = {0};
    for (int id = 0; id < HOOK_COUNT; id++)
        if (task->breakpoints.plan->kinds[id] == TRAP_IMPOSSIBLE)
            buffer_printf(&names, "%s%s", names.size ? ", " : "", HOOKS[id].name);
    if (names.size)
        task_send(follower->link, task_record(task, WIRE_BLIND_SPOT), buffer_text(&names));
    buffer_free(&names);
}

/* Returns whether to stay with the process. */
static bool on_exec(struct follower *follower, struct task *task)
{
    unsigned long former = 0;
    ptrace(PTRACE_GETEVENTMSG, task->pid, NULL, &former);
    pid_t former_tid = (pid_t)former;
    struct task *replaced =
        former_tid == task->pid ? NULL : map_find(&follower->tasks, KEY_OF(former_tid));
    if (replaced)
        map_remove(&follower->tasks, replaced);

    bool was_static = task->breakpoints.image && task->breakpoints.image->is_static;
    learn_program(follower, task);
    const struct image *image = task->breakpoints.image;
    if (restart_if_privileged(task->pid) || follower->leaving)
        return false;
    bool armed = breakpoints_arm(&task->breakpoints, true);
    send_load_record(follower, task, armed, 0);
    if (was_static)
        announce_exec(follower, task);
    set_buffering(follower, task);
    if (armed)
        report_blind_spots(follower, task);
    return follower->setting.always || (image->is_static && image->cover != COVER_RELEASED);
}

static struct task *add_task(struct follower *follower, pid_t tid)
{
    struct task *task = map_add(&follower->tasks, KEY_OF(tid), sizeof *task);
    char status[PROC_FILE_MAX];
    proc_read_status(tid, status);
    task->pid = (pid_t)max64(proc_field(status, "Tgid"), 1);
    task->breakpoints.tid = tid;
    return task;
}

/* Every thread of a dying process stops, and only the first is acted on. */
static void on_exit_stop(struct follower *follower, const struct task *task)
{
    unsigned long status = 0;
    ptrace(PTRACE_GETEVENTMSG, task->breakpoints.tid, NULL, &status);
    pid_t *rescued = &follower->rescued[task->pid % RESCUES_REMEMBERED];
    if (WIFSIGNALED((int)status) && *rescued != task->pid) {
        *rescued = task->pid;
        task_rescue(task, follower->link);
    }
}

static bool has_trap_queued(pid_t tid)
{
    char status[PROC_FILE_MAX];
    proc_read_status(tid, status);
    const char *pending = strstr(status, "SigPnd:");
    const char *blocked = strstr(status, "SigBlk:");
    return pending && blocked &&
           strtoull(pending + strlen("SigPnd:"), NULL, 16) &
               ~strtoull(blocked + strlen("SigBlk:"), NULL, 16) & 1U << (SIGTRAP - 1);
}

static void let_go(struct follower *follower, struct task *task, int signal)
{
    pid_t tid = task->breakpoints.tid;
    /* A breakpoint that it has hit but not yet reported would kill it, untraced. */
    if (task->breakpoints.image && task->breakpoints.image->is_static && has_trap_queued(tid)) {
        ptrace(PTRACE_CONT, tid, NULL, (long)signal);
        return;
    }
    if (task->breakpoints.image)
        breakpoints_disarm(&task->breakpoints);
    ptrace(PTRACE_DETACH, tid, NULL, (long)signal);
    map_remove(&follower->tasks, task);
}

static void on_stop(struct follower *follower, pid_t tid, int status)
{
    int signal = WSTOPSIG(status);
    int event = status >> 16;
    struct task *task = map_find(&follower->tasks, KEY_OF(tid));
    if (!task) {
        task = add_task(follower, tid);
        if (event != PTRACE_EVENT_EXEC) {
            learn_program(follower, task);
            bool armed = breakpoints_arm(&task->breakpoints, false);
            if (task->pid == tid)
                send_load_record(follower, task, armed, WIRE_FORKED);
        }
    }
    struct hit hit;
    bool stay = true;
    if (event == PTRACE_EVENT_EXEC) {
        stay = on_exec(follower, task);
    } else if (event == PTRACE_EVENT_EXIT) {
        on_exit_stop(follower, task);
        ptrace(PTRACE_DETACH, tid, NULL, 0L); /* others may still need the int3s in its memory */
        map_remove(&follower->tasks, task);
        return;
    } else if (!event && signal == SIGTRAP && task->breakpoints.image &&
               breakpoints_decode(&task->breakpoints, &hit)) {
        task_hit(task, follower->link, &hit);
        signal = 0;
    } else if (!event || (event == PTRACE_EVENT_STOP && signal == SIGTRAP)) {
        breakpoints_hide_interruption(tid);
    }
    int delivered = event ? 0 : signal;
    if (delivered)
        task_signalled(task);
    if (!stay || follower->leaving)
        let_go(follower, task, delivered);
    else /* LISTEN leaves a thread in its group stop, which is what keeps Ctrl-Z working */
        ptrace(event == PTRACE_EVENT_STOP && signal != SIGTRAP ? PTRACE_LISTEN : PTRACE_CONT, tid,
               NULL, (long)delivered);
}

static void start_leaving(struct follower *follower)
{
    follower->leaving = true;
    map_each (const struct task, task, &follower->tasks)
        ptrace(PTRACE_INTERRUPT, task->breakpoints.tid, NULL, NULL);
}

/* Sleeps until there is news. Returns whether that is SIGTERM. */
static bool await_news(struct launcher_link *link)
{
    sigset_t news;
    sigemptyset(&news);
    sigaddset(&news, SIGCHLD);
    sigaddset(&news, SIGTERM);
    int signal = sigtimedwait(&news, NULL, &(struct timespec){.tv_nsec = RELEASE_STREAMS_AFTER_NS});
    if (signal < 0) {
        link_release_streams(link);
        signal = sigwaitinfo(&news, NULL);
    }
    return signal == SIGTERM;
}

static bool term_is_pending(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGTERM);
}

void follow_run(pid_t pid, struct launcher_link *link, struct follow_setting setting)
{
    struct follower follower = {.link = link, .setting = setting};
    add_task(&follower, pid);
    int64_t cpu_allowance = limits_cpu_allowance();
    for (unsigned stops = 1;; stops++) {
        int status;
        pid_t tid = waitpid(-1, &status, __WALL | WNOHANG);
        if (tid < 0)
            return;
        struct task *ended =
            tid && !WIFSTOPPED(status) ? map_find(&follower.tasks, KEY_OF(tid)) : NULL;
        if (ended)
            map_remove(&follower.tasks, ended);
        else if (tid && WIFSTOPPED(status))
            on_stop(&follower, tid, status);
        if (stops % TERM_CHECKED_EVERY == 0 && !follower.leaving &&
            limits_cpu_is_spent(cpu_allowance)) {
            struct task command = {.pid = pid, .breakpoints.tid = pid};
            task_send(link, task_record(&command, WIRE_BLIND_SPOT),
                      text_of("any function, from when the tracer neared its limit on CPU time,"));
            start_leaving(&follower);
        }
        /* Busy threads always have a stop ready, and must not keep SIGTERM from being seen. */
        if ((!tid || (stops % TERM_CHECKED_EVERY == 0 && term_is_pending())) && await_news(link))
            start_leaving(&follower);
    }
}

#else

int follow_seize(pid_t pid)
{
    (void)pid;
    return ENOSYS;
}

void follow_run(pid_t pid, struct launcher_link *link, struct follow_setting setting)
{
    (void)pid;
    (void)link;
    (void)setting;
}

#endif
