/* Writes two lines in pieces to job.log, opened in the way that the first argument names, and dies
 * of SIGKILL. With a second argument, it first says so on stderr and waits for the end of its
 * stdin. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static FILE *open_log(const char *how)
{
    static char buffer[BUFSIZ];
    if (!strcmp(how, "stdout") || !strcmp(how, "stderr"))
        return freopen("job.log", "w", !strcmp(how, "stdout") ? stdout : stderr);
    if (!strcmp(how, "fdopen"))
        return fdopen(creat("job.log", 0644), "w");
    FILE *log = fopen("job.log", "w");
    if (log && !strcmp(how, "setvbuf"))
        setvbuf(log, buffer, _IOFBF, sizeof buffer);
    if (log && !strcmp(how, "setbuf"))
        setbuf(log, buffer);
    return log;
}

int main(int argc, char **argv)
{
    FILE *log = argc > 1 ? open_log(argv[1]) : NULL;
    if (!log || !fopen("other.log", "w"))
        return 1;
#ifdef CLOSES_STDOUT
    fclose(stdout);
#endif
    for (int i = 1; i <= 2; i++) {
        fputs("line", log);
        fprintf(log, " %d\n", i);
    }
    if (argc > 2) {
        fputs("ready\n", stderr);
        getchar();
    }
    return raise(SIGKILL);
}
