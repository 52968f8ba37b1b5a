/* The table of filters, and the hooks on the places where they wait.
 *
 * Every read through stdio, by getline, fread, getc or any other, ends in glibc's _IO_file_read,
 * through a pointer. The program's own calls of read and the like go through its imports. Where
 * either cannot be hooked, `flush` is never called, and the program stays line-buffered. */
#include "preload/buffering/filters.h"

#include <errno.h>
#include <sys/auxv.h>

#include "common/sys.h"
#include "preload/calls/calls.h"
#include "preload/redirect.h"
#include "preload/shim.h"

typedef char filter_name[16];

// clang-format off
static const filter_name READERS[] = {
    "base32", "base64", "basenc", "cmp", "col", "colrm", "column", "comm", "cut", "diff", "expand",
    "fmt", "fold", "grep", "hexdump", "join", "nl", "numfmt", "od", "paste", "pr", "ptx", "rev",
    "sed", "shuf", "sort", "strings", "tac", "tr", "tsort", "unexpand", "uniq", "xxd",
};
/* A program in these may compute for hours and read nothing but its own text and the locale. So they
 * count as filters only once they have read more than that. */
static const filter_name LANGUAGES[] = {"awk", "gawk", "jq", "mawk", "nawk", "original-awk"};
#define LANGUAGE_INPUT_BYTES 16384
static const filter_name GENERATORS[] = {"seq", "yes"};

/* Reads; then other ways to wait. Opening waits for a FIFO's writer. The shim's own fork flushes
 * too. Last, the way in which `sort -o` and the like replace their stdout. */
#define READS(X) X(_IO_file_read) X(read) X(__read_chk) X(splice)
#define WAITS(X) \
    X(open) X(open64) X(openat) X(openat64) X(__open_2) X(__open64_2) X(__openat_2) X(fopen) \
    X(fopen64) X(freopen) X(freopen64) X(poll) X(select) X(system) X(popen) X(pclose) X(waitpid) \
    X(wait) X(nanosleep) X(sleep)
#define MOVES(X) X(dup2)
// clang-format on

enum action { READ, WAIT, MOVE };

static void (*flush_output)(void);
static void (*output_moved)(void);
static long bytes_to_read; /* before it counts as a filter */
static bool is_language;

static void hook_extensions(void);

static void call(void (*function)(void))
{
    int saved_errno = errno;
    if (function)
        function();
    errno = saved_errno;
}

void filters_flush(void)
{
    if (bytes_to_read <= 0)
        call(flush_output);
}

static long forward(void *real, const uintptr_t *a, enum action action)
{
    filters_flush();
    long result = ((long (*)(HOOK_PARAMETERS))real)(a[0], a[1], a[2], a[3], a[4], a[5]);
    if (action == MOVE && (int)result == STDOUT_FILENO)
        call(output_moved);
    if (action == READ && result > 0 && bytes_to_read > 0) {
        bytes_to_read -= result;
        if (bytes_to_read <= 0 && is_language)
            call(hook_extensions);
        filters_flush();
    }
    return result;
}

#define DEFINE_HOOK(name, action)                                                   \
    static void *real_##name;                                                       \
    static long before_##name(HOOK_PARAMETERS)                                      \
    {                                                                               \
        return forward(real_##name, (uintptr_t[]){a0, a1, a2, a3, a4, a5}, action); \
    }
#define DEFINE_READ(name) DEFINE_HOOK(name, READ)
#define DEFINE_WAIT(name) DEFINE_HOOK(name, WAIT)
#define DEFINE_MOVE(name) DEFINE_HOOK(name, MOVE)
#define ROW(name) {#name, before_##name, &real_##name},

READS(DEFINE_READ)
WAITS(DEFINE_WAIT)
MOVES(DEFINE_MOVE)

static const struct redirection HOOKED[] = {READS(ROW) WAITS(ROW) MOVES(ROW)};

void filters_hook(void (*flush)(void), void (*moved)(void))
{
    if (redirect_own_pointers(&HOOKED[0]) &&
        redirect_imports(HOOKED + 1, COUNT_OF(HOOKED) - 1, false)) {
        flush_output = flush;
        output_moved = moved;
    }
}

/* gawk has loaded these by the time that it reads its input. One may sleep, or replace stdout. */
static void hook_extensions(void)
{
    redirect_imports(HOOKED + 1, COUNT_OF(HOOKED) - 1, true);
    call(output_moved);
}

static bool works_in_system_bin(void)
{
    char folder[sizeof "/usr/bin"];
    return sys_call(SYS_getcwd, folder, sizeof folder) > 0 &&
           (string_equal(folder, "/usr/bin") || string_equal(folder, "/bin"));
}

/* The name, if the path is absolute and leads into a folder called bin, or is ./NAME in the
 * system's. A user's own ./sort is a benchmark, not a filter. */
static const char *installed_name(const char *path)
{
    const char *name = path ? string_after(path, "./") : NULL;
    if (name)
        return works_in_system_bin() ? name : NULL;
    for (const char *c = path; c && *c && path[0] == '/'; c++)
        if (string_after(c, "/bin/"))
            name = string_after(c, "/bin/");
    return name;
}

/* The arguments lie end to end. With only one, this is an entry of the environment. */
static const char *second_argument(void)
{
    const char *c = program_invocation_name;
    while (*c)
        c++;
    return c + 1;
}

static bool is_among(const char *name, const filter_name *names, size_t count)
{
    for (size_t i = 0; name && i < count; i++)
        if (string_equal(name, names[i]))
            return true;
    return false;
}

enum filter_kind filters_identify(void)
{
    /* For a script, the kernel names the script, and the first argument is its interpreter. */
    const char *name =
        installed_name(program_invocation_name[0] == '/' ? program_invocation_name
                                                         : (const char *)getauxval(AT_EXECFN));
    if (name && string_equal(name, "busybox") && string_equal(program_invocation_short_name, name))
        name = second_argument();
    is_language = is_among(name, LANGUAGES, COUNT_OF(LANGUAGES));
    bytes_to_read = is_language ? LANGUAGE_INPUT_BYTES : 1;
    return is_language || is_among(name, READERS, COUNT_OF(READERS)) ? FILTER_READS
           : is_among(name, GENERATORS, COUNT_OF(GENERATORS))        ? FILTER_NEVER_WAITS
                                                                     : NO_FILTER;
}
