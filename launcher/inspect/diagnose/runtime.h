/* Language runtimes that keep output in buffers other than C's, told from a program's binary. */
#ifndef INSPECT_DIAGNOSE_RUNTIME_H
#define INSPECT_DIAGNOSE_RUNTIME_H

#include <sys/types.h>

#include "base/core.h"

/* What becomes of a line that is printed to stdout under benchline. */
enum reach {
    REACH_HELD,     /* it waits in the runtime's buffer */
    REACH_UNSURE,   /* the same, but only if the program asks for that buffer or prints to a file */
    REACH_DIRECT,   /* the runtime writes it by itself */
    REACH_REMEDIED, /* the shim has it written; under -b none, an unfinished line too */
    REACH_STDIO, /* it goes through C's stdout; only other files have a buffer of the runtime's */
};

/* The options that make the runtime write its lines. */
enum help {
    HELP_NOTHING = 0,
    HELP_PTY = 1,
    HELP_UNBUFFERED = 2, /* -b none */
};

struct runtime {
    const char *name;
    enum reach reach;
    unsigned helps;     /* of enum help */
    const char *buffer; /* where text may wait, in words that follow "in" */
    const char *advice; /* the runtime's own switch, as a sentence with no full stop */
};

/* NULL for C, for what is not known and for a file that cannot be read. `mappings` is the content
 * of the process's maps file, which shows libraries that it has loaded later; it may be left out.
 */
const struct runtime *runtime_identify(const char *executable, struct text mappings);

/* For a process whose native stacks do not show the user's functions, a sentence with no full stop
 * that says what does; else an empty string. `tid` is any live thread of it. */
void runtime_name_stack_tool(char *text, size_t capacity, pid_t pid, pid_t tid);

#endif
