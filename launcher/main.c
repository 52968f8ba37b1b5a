/* Reads the command line and hands over to the mode. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/fd.h"
#include "options.h"
#include "process/signals.h"

#define OWN_STACK ((size_t)(256 * KIB))
#define STACK_GUARD ((size_t)(64 * KIB))

static sigset_t given_mask;
static char **arguments;

/* A tool such as ncu preloads a library that starts a thread, which must not take the signals that
 * benchline waits for. It inherits this mask. */
static void block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    for (const int *number = CRASH_SIGNALS; *number; number++)
        sigdelset(&all, *number);
    sigprocmask(SIG_BLOCK, &all, &given_mask);
}

/* Runs before the constructors of all libraries. */
static void before_libraries(void)
{
    block_signals();
    fd_note_inherited();
}

__attribute__((used, section(".preinit_array"))) static void (*const BEFORE_LIBRARIES)(void) =
    before_libraries;

static int print_about(enum mode mode)
{
    struct buffer text = {0};
    if (mode == MODE_HELP)
        options_help(&text);
    else
        buffer_puts(&text, "benchline " BENCHLINE_VERSION "\n");
    bool written = fd_write_all(STDOUT_FILENO, text.data, text.size);
    if (!written)
        complain("cannot write to standard output: %s", strerror(errno));
    buffer_free(&text);
    return written ? 0 : STATUS_FAILED;
}

static _Noreturn void run_mode(void)
{
    static int (*const MODES[])(const struct options *) = {
        [MODE_RUN] = run_main,       [MODE_ATTACH] = attach_main,  [MODE_WHY] = why_main,
        [MODE_REPORT] = report_main, [MODE_COMPARE] = report_main, [MODE_SERIES] = series_main,
    };
    CHECK_ROWS(MODES, MODE_HELP);
    sigprocmask(SIG_SETMASK, &given_mask, NULL);
    fd_fill_standard();
    struct options options;
    int status = STATUS_FAILED;
    if (options_parse(&options, arguments))
        status =
            options.mode >= MODE_HELP ? print_about(options.mode) : MODES[options.mode](&options);
    options_free(&options);
    exit(status);
}

/* A low limit on the stack is meant for the job, so benchline then moves to a stack of its own. */
int main(int argc, char **argv)
{
    static ucontext_t context;
    (void)argc;
    arguments = argv;
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur >= OWN_STACK ||
        getcontext(&context) != 0)
        run_mode();
    char *stack = mmap(NULL, STACK_GUARD + OWN_STACK, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack != MAP_FAILED &&
        mprotect(stack + STACK_GUARD, OWN_STACK, PROT_READ | PROT_WRITE) == 0) {
        context.uc_stack = (stack_t){.ss_sp = stack + STACK_GUARD, .ss_size = OWN_STACK};
        makecontext(&context, run_mode, 0);
        setcontext(&context);
    }
    run_mode();
}
