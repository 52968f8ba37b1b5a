/* Removes the first entry of LD_PRELOAD, which is where the launcher has put the shim. */
#include "preload/process/ld_preload.h"

#include <errno.h>

#include "common/sys.h"
#include "preload/shim.h"

#define VARIABLE "LD_PRELOAD"
#define LIST_MAX 4096

/* Where the shim's path ends in the list, if it is the first entry; otherwise NULL. */
static const char *after_shim(const char *list)
{
    for (; list && *list && *list != ':' && *list != ' '; list++) {
        const char *end = string_after(list, "/" WIRE_SHIM_NAME);
        if (end && (!*end || *end == ':' || *end == ' '))
            return end;
    }
    return NULL;
}

size_t ld_preload_room(char *const *environment)
{
    const char *list = environment_get(environment, VARIABLE);
    const char *end = after_shim(list);
    char path[WIRE_TEXT_MAX];
    if (!end || (size_t)(end - list) >= sizeof path)
        return 0;
    string_append(path, 0, (size_t)(end - list) + 1, list);
    int saved_errno = errno;
    bool readable = syscall(SYS_faccessat, AT_FDCWD, path, R_OK) == 0;
    errno = saved_errno;
    size_t count = 0;
    while (!readable && environment[count])
        count++;
    return readable ? 0 : count + 1 + LIST_MAX / sizeof(char *);
}

char *const *ld_preload_without_shim(char *const *environment, char **room, size_t size)
{
    if (!size)
        return environment;
    char *mended = (char *)(room + size) - LIST_MAX;
    char **next = room;
    for (; *environment; environment++) {
        const char *rest = after_shim(string_after(*environment, VARIABLE "="));
        if (!rest) {
            *next++ = *environment;
        } else if (*rest) {
            string_append(mended, string_append(mended, 0, LIST_MAX, VARIABLE "="), LIST_MAX,
                          rest + 1);
            *next++ = mended;
        }
    }
    *next = NULL;
    return room;
}
