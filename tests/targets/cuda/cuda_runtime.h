/* The part of CUDA's runtime API that the mock runtime has. */
#ifndef MOCK_CUDA_RUNTIME_H
#define MOCK_CUDA_RUNTIME_H

#include <stddef.h>

typedef int cudaError_t;

cudaError_t cudaFree(void *device_memory);
cudaError_t cudaHostRegister(void *memory, size_t bytes, unsigned flags);
cudaError_t cudaHostUnregister(void *memory);
cudaError_t cudaHostAlloc(void **memory, size_t bytes, unsigned flags);
cudaError_t cudaMallocHost(void **memory, size_t bytes);
cudaError_t cudaFreeHost(void *memory);
typedef enum {
    cudaMemcpyHostToDevice = 1,
    cudaMemcpyDeviceToHost,
    cudaMemcpyDefault = 4
} cudaMemcpyKind;
enum { cudaHostRegisterMapped = 2 };

cudaError_t cudaMalloc(void **memory, size_t bytes);
cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            void *stream);
cudaError_t cudaDeviceSynchronize(void);
cudaError_t cudaStreamQuery(void *stream);
cudaError_t cudaDeviceReset(void);
cudaError_t mock_capture_graph(int begins);
cudaError_t mock_launch(const char *symbol, unsigned milliseconds);
cudaError_t mock_launch_graph(void);
const char *cudaGetErrorString(cudaError_t error);

#endif
