/* Takes the shim out of LD_PRELOAD when its file is out of reach, as after a change of user or of
 * root, where the loader would complain on the program's stderr; and when the loader is only to
 * list the program's libraries. And sets or removes gfortran's variable, by where the program's
 * streams lead. */

#include <errno.h>

#include "common/sys.h"
#include "preload/buffering/buffering.h"
#include "preload/core/objects.h"
#include "preload/core/self.h"
#include "preload/core/shim.h"
#include "preload/process/process.h"

#define PRELOAD "LD_PRELOAD"
#define FORTRAN_SETTING WIRE_ENV_FORTRAN "=" WIRE_FORTRAN_VALUE

/* glibc's ldd tries each loader with --version and --verify, and then sets the variable. musl's
 * runs the loader with --list. */
bool environment_runs_only_loader(char *const *argv, char *const *environment)
{
    if (environment_get(environment, "LD_TRACE_LOADED_OBJECTS"))
        return true;
    if (!argv || !argv[0] || !argv[1])
        return false;
    const char *name = string_base_name(argv[0]);
    return (string_after(name, "ld-") || string_equal(name, "ld.so")) &&
           (string_equal(argv[1], "--list") || string_equal(argv[1], "--verify") ||
            string_equal(argv[1], "--version"));
}

static bool shim_is_in_reach(void)
{
    return sys_call(SYS_faccessat, AT_FDCWD, shim_path(), R_OK) == 0 || errno == EPERM;
}

/* What follows the shim in LD_PRELOAD, where the launcher has put it first; NULL if it may stay. */
static const char *preloads_without_shim(char *const *argv, char *const *environment)
{
    const char *list = environment_get(environment, PRELOAD);
    const char *rest = list && shim_path()[0] ? string_after(list, shim_path()) : NULL;
    if (!rest || (*rest && *rest != ':' && *rest != ' ') ||
        (shim_is_in_reach() && !environment_runs_only_loader(argv, environment)))
        return NULL;
    return *rest ? rest + 1 : rest;
}

static bool fortran_needs_setting(char *const *environment)
{
    const char *mode = environment_get(environment, WIRE_ENV_BUFFER);
    return mode && !string_equal(mode, "keep") && sys_fd_is_regular(STDOUT_FILENO) &&
           !sys_fd_is_regular(STDIN_FILENO) && buffering_reaches(STDOUT_FILENO);
}

static char *const *copy_with(char *const *environment, const char *preloads, bool fortran)
{
    size_t pointers = 2;
    size_t text = sizeof PRELOAD "=";
    for (char *const *entry = environment; *entry; entry++)
        pointers++;
    for (const char *c = preloads; c && *c; c++)
        text++;
    char **copy = self_scratch(pointers * sizeof *copy + text);
    if (!copy)
        return environment;

    char **next = copy;
    for (; *environment; environment++) {
        bool is_replaced = preloads && string_after(*environment, PRELOAD "=");
        if (is_replaced && *preloads) {
            *next = (char *)(copy + pointers);
            string_append(*next, string_append(*next, 0, text, PRELOAD "="), text, preloads);
            next++;
        } else if (!is_replaced && !string_equal(*environment, FORTRAN_SETTING)) {
            *next++ = *environment;
        }
    }
    if (fortran)
        *next++ = FORTRAN_SETTING;
    *next = NULL;
    return copy;
}

char *const *environment_for_exec(char *const *argv, char *const *environment, bool same_streams)
{
    int saved_errno = errno;
    const char *preloads = preloads_without_shim(argv, environment);
    const char *value = environment_get(environment, WIRE_ENV_FORTRAN);
    bool has_ours = value && string_equal(value, WIRE_FORTRAN_VALUE);
    bool wants_ours = (!value || has_ours) && same_streams && fortran_needs_setting(environment);
    if (environment && (preloads || has_ours != wants_ours))
        environment = copy_with(environment, preloads, wants_ours);
    errno = saved_errno;
    return environment;
}
