/* Makes each kind of runtime call once; as a plug-in, through `pin_all` and `pin_tail`. With
 * arguments SIZE and COUNT, it instead pins and unpins that often and prints the time for a pair.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include <cuda_runtime.h>

static void *fresh(size_t bytes)
{
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* At -O2 this is a jump, so the return address does not show which plug-in called. */
int pin_tail(void *memory, size_t bytes)
{
    return cudaHostRegister(memory, bytes, 0);
}

int pin_plainly(void *memory, size_t bytes)
{
    volatile int result = cudaHostRegister(memory, bytes, 0);
    return result;
}

int pin_all(void)
{
    void *memory = fresh(3 << 20);
    void *first = NULL;
    void *second = NULL;
    int failed = cudaHostRegister(memory, 3 << 20, 0) || cudaHostUnregister(memory) ||
                 cudaHostAlloc(&first, 5 << 20, 0) || cudaMallocHost(&second, 7 << 20) ||
                 cudaFreeHost(first) || cudaFreeHost(second);
    printf("%p %p %p\n", memory, first, second);
    return failed;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return pin_all();
    size_t bytes = strtoul(argv[1], NULL, 10);
    long count = strtol(argv[2], NULL, 10);
    void *memory = fresh(bytes);
    struct timespec start;
    struct timespec end;
    int result = cudaFree(NULL);
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < count && !result; i++) {
        result = cudaHostRegister(memory, bytes, 0);
        result = result ? result : (int)cudaHostUnregister(memory);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%ld\n",
           ((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec) / count);
    return result;
}
