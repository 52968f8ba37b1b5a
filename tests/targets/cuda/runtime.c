/* A mock CUDA runtime that finds the driver in the MANNER of version 110, 118 or 130. It starts
 * CUDA inside its first call. With TAG, a pin of 19 bytes returns that, to show which copy was
 * called.  */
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
    /* Any way, up, down, and up without waiting. */
    int (*copy[4])(void *, const void *, size_t, void *stream);
    int (*wait)(void);
    int (*query)(void);
    int (*reset)(void);
    int (*launch)(const char *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                  unsigned, long, long, long);
    int (*launch_graph)(void);
    int (*allocate_on_device)(void **, size_t);
    int (*free_on_device)(void *);
    int (*capture)(int);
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
    driver.copy[0] = find(library, "cuMemcpyAsync", "cuMemcpyAsync");
    driver.copy[1] = find(library, "cuMemcpyHtoD", "cuMemcpyHtoD_v2");
    driver.copy[2] = find(library, "cuMemcpyDtoH", "cuMemcpyDtoH_v2");
    driver.copy[3] = find(library, "cuMemcpyHtoDAsync", "cuMemcpyHtoDAsync_v2");
    driver.wait = find(library, "cuCtxSynchronize", "cuCtxSynchronize");
    driver.query = find(library, "cuStreamQuery", "cuStreamQuery");
    driver.reset = find(library, "cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxReset_v2");
    driver.launch = find(library, "cuLaunchKernel", "cuLaunchKernel");
    driver.launch_graph = find(library, "cuGraphLaunch", "cuGraphLaunch");
    driver.allocate_on_device = find(library, "cuMemAlloc", "cuMemAlloc_v2");
    driver.free_on_device = find(library, "cuMemFree", "cuMemFree_v2");
    driver.capture = dlsym(library, "mock_capture");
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
    return device_memory ? driver.free_on_device(device_memory) : 0;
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

cudaError_t cudaMalloc(void **memory, size_t bytes)
{
    start();
    return driver.allocate_on_device(memory, bytes);
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind)
{
    return driver.copy[kind % cudaMemcpyDefault](to, from, bytes, NULL);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            void *stream)
{
    return !kind || stream
               ? 0
               : driver.copy[kind == cudaMemcpyHostToDevice ? 3 : 0](to, from, bytes, NULL);
}

cudaError_t cudaDeviceSynchronize(void)
{
    return driver.wait();
}

cudaError_t cudaStreamQuery(void *stream)
{
    return stream ? 1 : driver.query();
}

cudaError_t cudaDeviceReset(void)
{
    return driver.reset();
}

cudaError_t mock_capture_graph(int begins)
{
    return driver.capture(begins);
}

cudaError_t mock_launch(const char *symbol, unsigned milliseconds)
{
    return driver.launch(symbol, milliseconds, 1, 1, 1, 1, 1, 8, 9, 10, 11);
}

cudaError_t mock_launch_graph(void)
{
    return driver.launch_graph();
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error ? "mock error" : "no error";
}
