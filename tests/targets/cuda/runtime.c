/* A mock CUDA runtime that finds the driver in the MANNER of version 110, 118 or 130. It starts
 * CUDA inside its first call. With TAG, a pin of 19 bytes returns that, to show which copy was
 * called. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

#include "cuda_runtime.h"

#ifndef MANNER
#define MANNER 130
#endif
#ifndef TAG
#define TAG 0
#endif

static struct {
    int (*pin)(void *, size_t, unsigned);
    int (*unpin)(void *);
    int (*allocate)(void **, size_t, unsigned);
    int (*release)(void *);
} driver;

static void *find(void *library, const char *name, const char *symbol)
{
    void *function = NULL;
    if (MANNER == 110)
        return dlsym(library, symbol);
    int (*four)(const char *, void **, int, uint64_t) = NULL;
    int (*five)(const char *, void **, int, uint64_t, int *) = NULL;
    int status = -1;
    if (MANNER == 118) {
        four = dlsym(library, "cuGetProcAddress");
        four("cuGetProcAddress", (void **)&four, 11030, 0);
        four(name, &function, 11080, 0);
        return function;
    }
    five = dlsym(library, "cuGetProcAddress_v2");
    five("cuGetProcAddress", (void **)&four, 11030, 0, &status);
    four("cuGetProcAddress", (void **)&five, 12000, 0);
    status = -1;
    five(name, &function, 13000, 0, &status);
    return status == 0 ? function : NULL;
}

static void start(void)
{
    if (driver.pin)
        return;
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        abort();
    int (*init)(unsigned) = find(library, "cuInit", "cuInit");
    int (*retain)(void **, int) =
        find(library, "cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRetain");
    driver.unpin = find(library, "cuMemHostUnregister", "cuMemHostUnregister");
    driver.allocate = find(library, "cuMemHostAlloc", "cuMemHostAlloc");
    driver.release = find(library, "cuMemFreeHost", "cuMemFreeHost");
    driver.pin = find(library, "cuMemHostRegister", "cuMemHostRegister_v2");
    void *context;
    /* A function that the driver lacks must stay NULL. */
    if (find(library, "cuCtxCreate_v4", "cuCtxCreate_v4") || !init || !retain || init(0) ||
        retain(&context, 0))
        abort();
}

cudaError_t cudaFree(void *device_memory)
{
    start();
    return device_memory != NULL;
}

cudaError_t cudaHostRegister(void *memory, size_t bytes, unsigned flags)
{
    start();
    int result = driver.pin(memory, bytes, flags);
    return bytes == 19 ? TAG : result;
}

cudaError_t cudaHostUnregister(void *memory)
{
    start();
    return driver.unpin(memory);
}

cudaError_t cudaHostAlloc(void **memory, size_t bytes, unsigned flags)
{
    start();
    return driver.allocate(memory, bytes, flags);
}

cudaError_t cudaMallocHost(void **memory, size_t bytes)
{
    return cudaHostAlloc(memory, bytes, 0);
}

cudaError_t cudaFreeHost(void *memory)
{
    start();
    return driver.release(memory);
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error ? "mock error" : "no error";
}
