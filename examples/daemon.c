/* A daemon whose timing lines vanish. On a terminal each shows at once. Redirected, they wait in
 * stdio's buffer, and a kill loses them:
 *
 *     timeout 1 build/examples/daemon > log               # log is empty
 *     benchline timeout 1 build/examples/daemon > log     # log has them
 *
 * It serves for five seconds, or as many as its argument says, and ends as if killed. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    long seconds = argc > 1 ? strtol(argv[1], NULL, 10) : 5;
    for (int request = 1; request <= 3; request++) {
        usleep(100000);
        printf("TIMING: request=%d serve_ms=100\n", request);
    }
    sleep((unsigned)seconds);
    return raise(SIGTERM);
}
