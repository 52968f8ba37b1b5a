/* A regression at small scale. `before` pins one buffer and reuses it for every batch; `after` pins
 * a fresh one each time, and also computes a little longer. --compare tells the two apart:
 *
 *     benchline -o before.jsonl build/examples/pin_regression before
 *     benchline -o after.jsonl build/examples/pin_regression after
 *     benchline --compare before.jsonl after.jsonl
 *
 * A second argument is the size of a buffer in MiB. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <benchline.h>
#include <cuda_runtime.h>

#define BATCHES 8

static void check(cudaError_t error)
{
    if (error) {
        fprintf(stderr, "pin_regression: %s\n", cudaGetErrorString(error));
        exit(1);
    }
}

static void *pinned_buffer(size_t bytes)
{
    benchline_begin("stage");
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        exit(1);
    check(cudaHostRegister(memory, bytes, 0));
    benchline_end();
    return memory;
}

int main(int argc, char **argv)
{
    int after = argc > 1 && strcmp(argv[1], "after") == 0;
    size_t bytes = (size_t)(argc > 2 ? strtol(argv[2], NULL, 10) : 512) << 20;
    check(cudaFree(NULL));
    void *buffer = pinned_buffer(bytes);
    for (int batch = 0; batch < BATCHES; batch++) {
        if (after && batch > 0) {
            check(cudaHostUnregister(buffer));
            munmap(buffer, bytes);
            buffer = pinned_buffer(bytes);
        }
        benchline_begin("prove");
        usleep(after ? 60000 : 50000); /* stands for the work on the GPU */
        benchline_end();
    }
    check(cudaHostUnregister(buffer));
    printf("proved batches=%d\n", BATCHES);
    return 0;
}
