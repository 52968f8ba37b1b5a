/* Three kernels, as in a prover, with a copy behind them. The argument is the number of butterfly
 * rounds, so a larger one makes only ntt slower:
 *
 *     benchline --profile --baseline 'build/examples/kernels 2000' build/examples/kernels 3000 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <benchline.h>

#define BLOCKS 8192
#define THREADS 256
#define PRIME 0xffffffff00000001ULL

static void check(cudaError_t error)
{
    if (error) {
        fprintf(stderr, "kernels: %s\n", cudaGetErrorString(error));
        exit(1);
    }
}

__device__ void mix(uint64_t *values, int rounds)
{
    size_t index = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    uint64_t value = values[index] + index;
    while (rounds--)
        value = (value * value + 7) % PRIME;
    values[index] = value;
}

namespace prover
{
__global__ void ntt(uint64_t *values, int rounds)
{
    mix(values, rounds);
}

__global__ void msm(uint64_t *values)
{
    mix(values, 4000);
}

__global__ void hash(uint64_t *values)
{
    mix(values, 500);
}
} // namespace prover

int main(int argc, char **argv)
{
    int rounds = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 2000;
    uint64_t *values;
    uint64_t root = 0;
    check(cudaMalloc(&values, sizeof *values * BLOCKS * THREADS));
    check(cudaMemset(values, 0, sizeof *values * BLOCKS * THREADS));
    for (int proof = 0; proof < 100; proof++) {
        benchline_begin("transform");
        prover::ntt<<<BLOCKS, THREADS>>>(values, rounds);
        check(cudaDeviceSynchronize());
        benchline_end();
        benchline_begin("commit");
        prover::msm<<<BLOCKS, THREADS>>>(values);
        prover::hash<<<BLOCKS, THREADS>>>(values);
        check(cudaMemcpy(&root, values, sizeof root, cudaMemcpyDeviceToHost));
        benchline_end();
    }
    printf("root %llx\n", (unsigned long long)root);
    return 0;
}
