/* benchline's streams are named in the environment and not only in the shared page, so that a
 * program which cannot reach the page, as after a change of user, is line-buffered too. */
#include "preload/buffering/recorded.h"

#include <errno.h>

#include "common/run_state.h"
#include "common/sys.h"
#include "preload/core/channel.h"
#include "preload/core/shim.h"

static struct recorded_files known;

/* Another thread's setenv may free the environment, and a server may write its title over it. */
static const char *lasting_copy(const char *text)
{
    size_t size = 0;
    while (text[size++])
        continue;
    char *copy = sys_map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (copy)
        string_append(copy, 0, size, text);
    return copy;
}

void recorded_start(void)
{
    static atomic_bool started;
    if (started || !environ)
        return;
    started = true;
    const char *streams = environment_get(environ, WIRE_ENV_STREAMS);
    for (int i = 0; streams && i < WIRE_STREAMS; i++) {
        known.streams[i].device = take_number(&streams);
        known.streams[i].inode = take_number(&streams);
    }
    const char *logs = environment_get(environ, WIRE_ENV_FOLLOW);
    known.logs = logs ? lasting_copy(logs) : NULL;
}

enum destination recorded_destination(int fd)
{
    int saved_errno = errno;
    recorded_start(); /* a library's constructor may run before the shim's */
    struct recorded_files recorded = known;
    recorded.page = channel_page();
    struct stat file;
    enum destination destination = confined ? DESTINATION_RECORDED : DESTINATION_NONE;
    if (sys_call(SYS_fstat, fd, &file) == 0)
        destination = destination_of(&file, &recorded);
    errno = saved_errno;
    return destination;
}

bool recorded_is_log(int fd)
{
    int saved_errno = errno;
    recorded_start();
    struct stat file;
    bool found =
        known.logs && sys_call(SYS_fstat, fd, &file) == 0 && destination_is_log(&file, known.logs);
    errno = saved_errno;
    return found;
}
