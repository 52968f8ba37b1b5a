/* Preloaded: opens a log as it loads and writes to it at exit, as some profilers do. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

static int log_fd;

__attribute__((constructor)) static void open_log(void)
{
    log_fd = open("tool.log", O_WRONLY | O_CREAT | O_APPEND, 0600);
}

__attribute__((destructor)) static void write_log(void)
{
    if (dprintf(log_fd, "%s\n", program_invocation_short_name) < 0)
        abort();
}
