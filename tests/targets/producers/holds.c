/* Stands in for a runtime with a buffer of its own, which it bypasses on a terminal, and which is
 * known by the variable MARKER. It prints two lines and dies of SIGKILL. With an argument, it notes
 * its pid, says on stderr that it is ready, and flushes and exits at the end of its stdin. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef MARKER
#define MARKER "UNKNOWN_RUNTIME"
#endif

static int flush(void)
{
    static const char LINES[] = "line 1\nline 2\n";
    return write(STDOUT_FILENO, LINES, sizeof LINES - 1) < 0;
}

int main(int argc, char **argv)
{
    (void)argv;
    if (getenv(MARKER) || (isatty(STDOUT_FILENO) && flush()))
        return 1;
    FILE *pid = argc > 1 ? fopen("pid", "w") : NULL;
    if (!pid)
        return raise(SIGKILL);
    fprintf(pid, "%d", getpid());
    fclose(pid);
    fputs("ready\n", stderr);
    getchar();
    return flush();
}
