/* A mock libnvidia-ml.so.1 with two devices. The first uses 1 GiB more once ./allocated exists.
 * With ./user, the process named there has 300 MiB on each. MOCK_MIG hides utilisation. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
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
    return getenv("MOCK_MIG") ? 3 : 0;
}

int nvmlDeviceGetMigMode(uintptr_t device, unsigned *current, unsigned *pending)
{
    *current = *pending = device && getenv("MOCK_MIG");
    return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v2(uintptr_t device, unsigned *count, uint64_t (*list)[3])
{
    char pid[32] = "";
    FILE *file = fopen("user", "r");
    if (file && (!fgets(pid, sizeof pid, file) || fclose(file)))
        return 1;
    list[0][0] = 1;
    list[0][1] = (device + 1) << 30;
    list[1][0] = strtoul(pid, NULL, 10);
    list[1][1] = 300 << 20;
    *count = file ? 2 : 1;
    return 0;
}
