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
const char *cudaGetErrorString(cudaError_t error);

#endif
