/* Linked to the driver itself. Also uses the old cuMemAllocHost, whose size has 32 bits. */
#include <stddef.h>
#include <stdint.h>

int cuInit(unsigned flags);
int cuCtxCreate_v3(void **context, void *affinity, int count, unsigned flags, int device);
int cuMemHostRegister_v2(void *memory, size_t bytes, unsigned flags);
int cuMemHostUnregister(void *memory);
int cuMemAllocHost_v2(void **memory, size_t bytes);
int cuMemFreeHost(void *memory);
int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags);

int main(void)
{
    static char memory[8192];
    void *context;
    void *first;
    void *second;
    int (*old_allocate)(void **, uint64_t) = NULL;
    return cuInit(0) || cuCtxCreate_v3(&context, NULL, 3, 4, 5) ||
           cuMemHostRegister_v2(memory, sizeof memory, 0) || cuMemHostUnregister(memory) ||
           cuMemAllocHost_v2(&first, 100) || cuMemFreeHost(first) ||
           cuGetProcAddress("cuMemAllocHost", (void **)&old_allocate, 2000, 0) ||
           old_allocate(&second, 0xdead00000000 + 200);
}
