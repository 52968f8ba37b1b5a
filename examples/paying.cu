/* Did the pinning pay? Two buffers are pinned. One is copied ten times, and the other never. With
 * the argument "pageable" nothing is pinned, and with "witness" only the first.
 *
 *     benchline build/examples/paying */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cuda_runtime.h>

#ifndef BYTES
#define BYTES ((size_t)2 << 30)
#endif

static void check(cudaError_t error)
{
    if (error) {
        fprintf(stderr, "paying: %s\n", cudaGetErrorString(error));
        exit(1);
    }
}

static void *filled(void)
{
    void *memory = malloc(BYTES);
    if (!memory)
        exit(1);
    return memset(memory, 1, BYTES);
}

static void stage_witness(void *witness)
{
    check(cudaHostRegister(witness, BYTES, 0));
}

static void *stage_scratch(void)
{
    void *scratch = filled();
    check(cudaHostRegister(scratch, BYTES, 0));
    return scratch;
}

static void prove(void *device, const void *witness)
{
    for (int round = 0; round < 10; round++)
        check(cudaMemcpy(device, witness, BYTES, cudaMemcpyHostToDevice));
}

int main(int argc, char **argv)
{
    int pins = argc < 2 ? 2 : !strcmp(argv[1], "witness");
    void *device;
    check(cudaMalloc(&device, BYTES));
    void *witness = filled();
    if (pins > 0)
        stage_witness(witness);
    void *scratch = pins > 1 ? stage_scratch() : NULL;
    prove(device, witness);
    if (pins > 0)
        check(cudaHostUnregister(witness));
    if (pins > 1)
        check(cudaHostUnregister(scratch));
    free(witness);
    free(scratch);
    return 0;
}
