/* The variables that bring the shim into the command. A user's own values keep their effect. */
#include "process/environment.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "common/sys.h"

/* The shim goes first, so that it also times a preloaded allocator's malloc_trim. An outer
 * benchline's shim is left out, or each call would be recorded twice. */
static void set_preload(const char *shim)
{
    struct buffer list = {0};
    buffer_puts(&list, shim);
    const char *own = getenv("LD_PRELOAD");
    for (size_t size; own && *own; own += size + (own[size] != '\0')) {
        size = strcspn(own, " :");
        if (size && !memmem(own, size, WIRE_SHIM_NAME, strlen(WIRE_SHIM_NAME)))
            buffer_printf(&list, ":%.*s", (int)size, own);
    }
    setenv("LD_PRELOAD", buffer_string(&list), 1);
    buffer_free(&list);
}

/* gcc's AddressSanitizer aborts when another library is loaded before it. */
static void allow_asan(void)
{
    const char *own = getenv("ASAN_OPTIONS");
    struct buffer options = {0};
    buffer_printf(&options, "verify_asan_link_order=0%s%s", own ? ":" : "", own ? own : "");
    setenv("ASAN_OPTIONS", buffer_string(&options), 1);
    buffer_free(&options);
}

static void name_streams(const struct wire_page *page)
{
    struct buffer list = {0};
    for (int i = 0; i < WIRE_STREAMS; i++)
        buffer_printf(&list, "%s%" PRIu64 ":%" PRIu64, i ? "," : "",
                      page->streams[i].identity.device, page->streams[i].identity.inode);
    setenv(WIRE_ENV_STREAMS, buffer_string(&list), 1);
    buffer_free(&list);
}

void environment_prepare(const struct workspace *workspace, const char *buffer, bool preload)
{
    if (strcmp(buffer, "keep") != 0 && sys_fd_is_regular(STDOUT_FILENO) &&
        sys_fd_is(STDOUT_FILENO, &workspace->page->streams[0].identity) &&
        !sys_fd_is_regular(STDIN_FILENO))
        setenv(WIRE_ENV_FORTRAN, WIRE_FORTRAN_VALUE, 0);
    if (!preload || !workspace->shim[0])
        return;
    setenv(WIRE_ENV_BUFFER, buffer, 1);
    name_streams(workspace->page);
    if (workspace->folder[0])
        setenv(WIRE_ENV_FOLDER, workspace->folder, 1);
    else
        unsetenv(WIRE_ENV_FOLDER);
    set_preload(workspace->shim);
    allow_asan();

    /* NVTX has room for one tool, and a profiler that the user chose keeps it. */
    const char *tool = getenv("NVTX_INJECTION64_PATH");
    if (!tool || strstr(tool, WIRE_SHIM_NAME))
        setenv("NVTX_INJECTION64_PATH", workspace->shim, 1);
}
