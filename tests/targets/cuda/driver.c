/* A mock libcuda.so.1 that speaks the driver's lookup protocol. A pin touches its pages, as the
 * real one does. MOCK_INIT_MS and MOCK_PIN_MS add time; a pin of 13 bytes fails, and one of 17
 * hangs. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALISED = 3, NOT_FOUND = 500 };

static int initialised;

static void take_time(const char *variable)
{
    const char *milliseconds = getenv(variable);
    if (milliseconds)
        usleep((useconds_t)strtol(milliseconds, NULL, 10) * 1000);
}

int cuInit(unsigned flags)
{
    take_time("MOCK_INIT_MS");
    initialised = 1;
    return flags ? INVALID_VALUE : 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    take_time("MOCK_INIT_MS");
    *context = &initialised;
    return device ? INVALID_VALUE : 0;
}

int cuCtxCreate_v3(void **context, void *affinity, int count, unsigned flags, int device)
{
    *context = &initialised;
    return !affinity && count == 3 && flags == 4 && device == 5 ? 0 : INVALID_VALUE;
}

int cuMemHostRegister_v2(void *memory, size_t bytes, unsigned flags)
{
    if (!initialised || flags)
        return flags ? INVALID_VALUE : NOT_INITIALISED;
    if (bytes == 13)
        return OUT_OF_MEMORY;
    if (bytes == 17)
        pause();
    for (volatile char *at = memory; at < (char *)memory + bytes; at += 4096)
        __atomic_fetch_add(at, 0, __ATOMIC_RELAXED);
    take_time("MOCK_PIN_MS");
    return 0;
}

int cuMemHostUnregister(void *memory)
{
    return memory ? 0 : INVALID_VALUE;
}

int cuMemHostAlloc(void **memory, size_t bytes, unsigned flags)
{
    *memory = malloc(bytes);
    return flags ? INVALID_VALUE : 0;
}

int cuMemAllocHost_v2(void **memory, size_t bytes)
{
    return cuMemHostAlloc(memory, bytes, 0);
}

int cuMemAllocHost(void **memory, unsigned bytes)
{
    return cuMemHostAlloc(memory, bytes, 0);
}

int cuMemFreeHost(void *memory)
{
    free(memory);
    return 0;
}

int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags);

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status)
{
    int result = cuGetProcAddress(name, function, version, flags);
    if (status)
        *status = result != 0;
    return 0;
}

int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
    const struct {
        const char *name;
        int since;
        void *function;
    } entries[] = {
        {"cuGetProcAddress", 11030, cuGetProcAddress},
        {"cuGetProcAddress", 12000, cuGetProcAddress_v2},
        {"cuInit", 2000, cuInit},
        {"cuDevicePrimaryCtxRetain", 7000, cuDevicePrimaryCtxRetain},
        {"cuCtxCreate", 11040, cuCtxCreate_v3},
        {"cuMemHostRegister", 6050, cuMemHostRegister_v2},
        {"cuMemHostUnregister", 4000, cuMemHostUnregister},
        {"cuMemHostAlloc", 2020, cuMemHostAlloc},
        {"cuMemAllocHost", 2000, cuMemAllocHost},
        {"cuMemAllocHost", 3020, cuMemAllocHost_v2},
        {"cuMemFreeHost", 2000, cuMemFreeHost},
    };
    *function = NULL;
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        if (!strcmp(name, entries[i].name) && entries[i].since <= version)
            *function = entries[i].function;
    return flags ? INVALID_VALUE : *function ? 0 : NOT_FOUND;
}
