/* Remedies for language runtimes that buffer stdout themselves.
 *
 * They are applied in the process that holds the runtime, not by the launcher. So they survive a
 * script that sets RUBYOPT anew, and no environment that names a file of benchline's reaches a
 * container or another node, where Ruby would refuse to start without it. */
#include <limits.h>
#include <stdlib.h>

#include "common/sys.h"
#include "preload/buffering/buffering.h"
#include "preload/core/libc.h"
#include "preload/core/objects.h"
#include "preload/core/shim.h"
#include "preload/core/symbols.h"

/* A setting put in front of the user's own. Ruby's and Python's are taken out again. */
struct remedy {
    const char *symbol; /* shows that the runtime is in this process */
    const char *variable;
    const char *option;
    const char *file;      /* beside the shim; follows the option */
    const char *separator; /* NULL where a value of the user's own is enough */
    bool only_unbuffered;
};

static const struct remedy REMEDIES[] = {
    {"ruby_init", "RUBYOPT", "-r", "benchline_stdout.rb", " ", false},
    /* For line buffering in these two, see isatty below. */
    {"Py_Initialize", PYTHON_UNBUFFERED, PYTHON_UNBUFFERED_VALUE, NULL, NULL, true},
    {"perl_parse", "PERL5OPT", "-M5;$|=1", NULL, " ", true},
    /* PyPy has no remedy for line buffering. */
    {"pypy_main_startup", PYTHON_UNBUFFERED, PYTHON_UNBUFFERED_VALUE, NULL, NULL, true},
};

static size_t append_shim_folder(char *value, size_t size, size_t capacity)
{
    size_t end = string_append(value, size, capacity, shim_path());
    while (end > size && value[end - 1] != '/')
        end--;
    return end;
}

static void apply(const struct remedy *remedy)
{
    static char value[4 * PATH_MAX]; /* the limit on the stack may be low */
    size_t path_start = string_append(value, 0, sizeof value, remedy->option);
    size_t size = path_start;
    if (remedy->file) {
        size = append_shim_folder(value, size, sizeof value);
        size = string_append(value, size, sizeof value, remedy->file);
        if (access(value + path_start, R_OK) != 0)
            return;
    }
    const char *own = environment_get(environ, remedy->variable);
    if (own) {
        if (string_after(own, value) || (own[0] && !remedy->separator))
            return;
        size = string_append(value, size, sizeof value, own[0] ? remedy->separator : "");
        size = string_append(value, size, sizeof value, own);
    }
    if (size + 1 < sizeof value)
        setenv(remedy->variable, value, 1);
}

static struct definition perl_stream_setup;
static bool is_remedied;

void runtimes_start(enum buffering wanted)
{
    is_remedied = true;
    fortran_start();
    for (size_t i = 0; i < COUNT_OF(REMEDIES); i++)
        if ((wanted == BUFFERING_NONE || !REMEDIES[i].only_unbuffered) &&
            symbols_anywhere(REMEDIES[i].symbol).address)
            apply(&REMEDIES[i]);
    perl_stream_setup = symbols_anywhere("PerlIOBuf_pushed");
}

/* Perl has no setting for line buffering, and $| tears a line printed in pieces. It buffers by line
 * when one function finds a terminal, so that function alone is told that stdout is one. Scripts,
 * which would turn on colours, get the truth. For Python, see python.c. */
EXPORT int isatty(int fd)
{
    uintptr_t offset =
        (uintptr_t)__builtin_return_address(0) - (uintptr_t)perl_stream_setup.address;
    if (fd == STDOUT_FILENO && offset < perl_stream_setup.size)
        return 1;
    if (is_remedied && python_wants_terminal(fd))
        return 1;
    return NEXT(isatty)(fd);
}

/* gcc's AddressSanitizer aborts unless it is the first library loaded. The launcher also sets this
 * in ASAN_OPTIONS; here it still holds when a script replaces that variable. */
EXPORT const char *__asan_default_options(void); // NOLINT
const char *__asan_default_options(void)         // NOLINT
{
    return "verify_asan_link_order=0";
}
