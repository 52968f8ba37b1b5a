/* Pins memory that has been touched, then memory that has not. The second pin must bring in every
 * page itself, and takes several times as long. The argument is the size in MiB.
 *
 *     benchline build/examples/pinning 1024 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include <benchline.h>
#include <cuda_runtime.h>

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void check(cudaError_t error)
{
    if (error) {
        fprintf(stderr, "pinning: %s\n", cudaGetErrorString(error));
        exit(1);
    }
}

static void pin(const char *name, size_t bytes, int touched)
{
    benchline_begin(name);
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        exit(1);
    if (touched)
        memset(memory, 1, bytes);
    double start = milliseconds();
    check(cudaHostRegister(memory, bytes, 0));
    printf("pin_%s_ms=%.3f\n", name, milliseconds() - start);
    check(cudaHostUnregister(memory));
    munmap(memory, bytes);
    benchline_end();
}

int main(int argc, char **argv)
{
    size_t bytes = (size_t)(argc > 1 ? strtol(argv[1], NULL, 10) : 1024) << 20;
    check(cudaFree(NULL)); /* starts CUDA, so that the program's own clock times only the pins */
    pin("touched", bytes, 1);
    pin("untouched", bytes, 0);
    return 0;
}
