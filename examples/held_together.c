/* A peak that no phase needs. Each of two phases makes 200 MiB of results, but the first's are
 * still held while the second runs. The phase table shows it: `prove` starts at 200 MiB.
 *
 *     benchline build/examples/held_together
 *     benchline build/examples/held_together --free-early */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <benchline.h>

#define RESULT_BYTES ((size_t)200 << 20)

static char *run_phase(const char *name)
{
    benchline_begin(name);
    char *volatile results = malloc(RESULT_BYTES);
    if (!results)
        exit(1);
    memset(results, 1, RESULT_BYTES);
    usleep(800000);
    benchline_end();
    return results;
}

static void write_out(char *results)
{
    benchline_begin("write");
    free(results);
    usleep(100000);
    benchline_end();
}

int main(int argc, char **argv)
{
    int free_early = argc > 1 && strcmp(argv[1], "--free-early") == 0;
    char *witness = run_phase("witness");
    if (free_early)
        write_out(witness);
    write_out(run_phase("prove"));
    if (!free_early)
        write_out(witness);
    puts("done");
    return 0;
}
