/* A static program with more timed functions than there are debug registers. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#define KEPT __attribute__((noinline))

KEPT int cudaHostRegister(void *memory, size_t bytes, unsigned flags)
{
    return printf("pin %p\n", memory) < 0 || flags ? 1 : bytes == 13 ? 2 : 0;
}

KEPT int cudaHostUnregister(void *memory)
{
    return printf("unpin %p\n", memory) < 0;
}

KEPT int cudaHostAlloc(void **memory, size_t bytes, unsigned flags)
{
    *memory = malloc(bytes);
    return printf("alloc %p\n", *memory) < 0 || flags;
}

KEPT int cudaMallocHost(void **memory, size_t bytes)
{
    return cudaHostAlloc(memory, bytes, 0) != 0;
}

KEPT int cudaFreeHost(void *memory)
{
    int failed = printf("free %p\n", memory) < 0;
    free(memory);
    return failed;
}

int main(void)
{
    static char memory[4096];
    static void *allocated;
    return cudaHostRegister(memory, sizeof memory, 0) || cudaHostRegister(memory, 13, 0) != 2 ||
           cudaHostUnregister(memory) || cudaMallocHost(&allocated, 100) ||
           cudaFreeHost(allocated) || malloc_trim(0) < 0;
}
