/* Opens streams while `environ` cannot be read, as happens for a moment when another thread's
 * setenv moves it. Then writes a line to job.log and dies of SIGKILL. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

extern char **environ;

int main(void)
{
    environ = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FILE *log = fopen("job.log", "w");
    if (!log || setvbuf(log, NULL, _IOFBF, BUFSIZ) || !freopen("out.log", "w", stdout) ||
        !freopen("error.log", "w", stderr))
        return 1;
    fputs("line\n", log);
    return raise(SIGKILL);
}
