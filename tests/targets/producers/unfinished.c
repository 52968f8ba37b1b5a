/* Prints a line and the start of another, says so on stderr, and aborts. With an argument it hangs
 * instead; at SIGTERM it then "flushes" and exits, "quits" without a flush, or "ignores" that. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void wake(int number)
{
    (void)number;
}

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    if (!strcmp(how, "flushes") || !strcmp(how, "quits") || !strcmp(how, "ignores"))
        signal(SIGTERM, wake);
    printf("case small: ok\ncase large: ");
    fputs("ready\n", stderr);
    if (argc < 2)
        abort();
    pause();
    if (!strcmp(how, "ignores")) {
        printf("still");
        pause();
    }
    if (!strcmp(how, "quits"))
        _exit(1);
    return 1;
}
