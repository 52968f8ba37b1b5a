/* The shim skips trims when the shared page says so. The other changes are glibc's tunables. */
#include "modes/run/change.h"

#include <gnu/libc-version.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/fd.h"

#define TUNABLES "GLIBC_TUNABLES"
#define HUGE_PAGES_FROM_GLIBC "2.35"

static const char *huge_pages_obstacle(void)
{
    char modes[64];
    file_read(modes, sizeof modes, "/sys/kernel/mm/transparent_hugepage/enabled");
    if (prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 1)
        return "could not take effect: huge pages are off for this process (PR_SET_THP_DISABLE)";
    if (strstr(modes, "[always]"))
        return "could not take effect: this machine gives huge pages without being asked";
    if (!strstr(modes, "[madvise]"))
        return "could not take effect: transparent huge pages are off on this machine";
    if (strverscmp(gnu_get_libc_version(), HUGE_PAGES_FROM_GLIBC) < 0)
        return "could not take effect: it needs glibc " HUGE_PAGES_FROM_GLIBC;
    return NULL;
}

/* Of two settings of one tunable, the later holds. Returns false if they were there already. */
static bool add_tunables(const char *added)
{
    const char *own = getenv(TUNABLES);
    bool is_new = !own || !strstr(own, added);
    struct buffer all = {0};
    buffer_printf(&all, "%s%s%s", own ? own : "", own && own[0] ? ":" : "", added);
    setenv(TUNABLES, buffer_string(&all), 1);
    buffer_free(&all);
    return is_new;
}

const char *change_make(int id, const struct program *program, struct wire_page *page)
{
    if (id == UNKNOWN_CHOICE)
        return NULL;
    page->skips_trims = id == WHAT_IF_NO_TRIM;
    const char *tunables = WHAT_IFS[id].tunables;
    if (tunables && !add_tunables(tunables))
        return "could not take effect: " TUNABLES " asks for the same on both sides";
    const char *obstacle = id == WHAT_IF_HUGE_PAGES ? huge_pages_obstacle() : NULL;
    if (obstacle || program->kind != PROGRAM_STATIC)
        return obstacle;
    return tunables ? "may not have taken effect: the program is static, and its malloc may not "
                      "be glibc's"
                    : "could not take effect in a static program";
}

void change_note_obstacle(struct emitter *emitter, int id, const char *obstacle)
{
    if (obstacle)
        emit_note(emitter, NOTE_WHAT_IF_OBSTACLE, "--what-if %s %s.", WHAT_IFS[id].name, obstacle);
}
