/* A mock libnvidia-ml.so.1 with two devices. The first uses 1 GiB more once ./allocated exists. */
#include <stdint.h>
#include <unistd.h>

int nvmlInit_v2(void)
{
    return 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = 2;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t *device)
{
    *device = index;
    return 0;
}

int nvmlDeviceGetMemoryInfo(uintptr_t device, unsigned long long total_free_used[3])
{
    total_free_used[2] =
        (100 << 20) + (device == 0 && access("allocated", F_OK) == 0 ? 1 << 30 : 0);
    return 0;
}

int nvmlDeviceGetUtilizationRates(uintptr_t device, unsigned rates[2])
{
    rates[0] = device ? 70 : 20;
    return 0;
}
