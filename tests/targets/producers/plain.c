/* Prints two lines in pieces and dies of SIGKILL. With FULL, it asks for full buffering first; with
 * REOPEN, it reopens stdout as "log". With an argument, it prints that many lines and exits. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
#ifdef FULL
    static char buffer[1 << 16];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
#elif defined(REOPEN)
    if (!freopen("log", "a", stdout))
        return 1;
#endif
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 2;
    for (long i = 1; i <= count; i++) {
        fputs("line", stdout);
        printf(" %ld\n", i);
    }
    return argc > 1 ? 0 : raise(SIGKILL);
}
