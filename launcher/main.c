/* Reads the command line and hands over to the mode. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/fd.h"
#include "options.h"
#include "process/signals.h"

static sigset_t given_mask;

/* Runs before the constructors of all libraries. A tool such as ncu preloads one that starts a
 * thread, which must not take the signals that benchline waits for. It inherits this mask. */
static void block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    for (const int *number = CRASH_SIGNALS; *number; number++)
        sigdelset(&all, *number);
    sigprocmask(SIG_BLOCK, &all, &given_mask);
}

__attribute__((used, section(".preinit_array"))) static void (*const BEFORE_LIBRARIES)(void) =
    block_signals;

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

int main(int argc, char **argv)
{
    static int (*const MODES[])(const struct options *) = {
        [MODE_RUN] = run_main,       [MODE_ATTACH] = attach_main,   [MODE_WHY] = why_main,
        [MODE_REPORT] = report_main, [MODE_COMPARE] = compare_main,
    };
    CHECK_ROWS(MODES, MODE_HELP);
    (void)argc;
    sigprocmask(SIG_SETMASK, &given_mask, NULL);
    fd_fill_standard();
    struct options options;
    int status = STATUS_FAILED;
    if (options_parse(&options, argv))
        status =
            options.mode >= MODE_HELP ? print_about(options.mode) : MODES[options.mode](&options);
    options_free(&options);
    return status;
}
