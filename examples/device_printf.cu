/* Two ways to lose what a kernel prints. The arguments are the number of lines, and then any of
 * "wait", to synchronise before the exit, and "room", to enlarge the driver's buffer.
 *
 *     benchline build/examples/device_printf 1 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__global__ void report(int lines)
{
    int line = (int)(blockIdx.x * blockDim.x + threadIdx.x);
    if (line < lines)
        printf("line %d\n", line);
}

static bool given(const char *word, char **argv)
{
    while (*argv && strcmp(*argv, word) != 0)
        argv++;
    return *argv;
}

int main(int argc, char **argv)
{
    int lines = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1;
    if (given("room", argv))
        cudaDeviceSetLimit(cudaLimitPrintfFifoSize, (size_t)256 << 20);
    report<<<lines / 256 + 1, 256>>>(lines);
    return given("wait", argv) ? cudaDeviceSynchronize() : cudaGetLastError();
}
