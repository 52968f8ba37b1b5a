/* The NVML helper. The declarations follow NVML's public API, so that building needs no CUDA. */
#include "sources/watch/gpu.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/fd.h"
#include "process/helper.h"

#define READ_EVERY_MS 50
#define START_WAIT_MS 15000

struct nvml {
    int (*init)(void);
    int (*count)(unsigned *count);
    int (*device)(unsigned index, void **device);
    int (*memory)(void *device, unsigned long long total_free_used[3]);
    int (*utilisation)(void *device, unsigned gpu_and_memory[2]);
};

static bool load(struct nvml *nvml, struct gpu_readings *readings)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!library) {
        snprintf(readings->problem, sizeof readings->problem, "%s", dlerror());
        return false;
    }
    nvml->init = dlsym(library, "nvmlInit_v2");
    nvml->count = dlsym(library, "nvmlDeviceGetCount_v2");
    nvml->device = dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
    nvml->memory = dlsym(library, "nvmlDeviceGetMemoryInfo");
    nvml->utilisation = dlsym(library, "nvmlDeviceGetUtilizationRates");
    if (!nvml->init || !nvml->count || !nvml->device || !nvml->memory || !nvml->utilisation)
        return false;
    int error = nvml->init();
    if (error)
        snprintf(readings->problem, sizeof readings->problem, "NVML did not start (error %d)",
                 error);
    return !error;
}

static void read_devices(const struct nvml *nvml, struct gpu_readings *readings)
{
    int64_t used = ABSENT;
    int64_t busiest = ABSENT;
    unsigned count = 0;
    nvml->count(&count);
    for (unsigned i = 0; i < count; i++) {
        void *device;
        unsigned long long memory[3];
        unsigned rates[2];
        if (nvml->device(i, &device) != 0)
            continue;
        if (nvml->memory(device, memory) == 0)
            used = sum64(used, (int64_t)memory[2]);
        if (nvml->utilisation(device, rates) == 0)
            busiest = max64(busiest, rates[0]);
    }
    readings->memory_bytes = used;
    readings->util_percent = busiest;
}

static _Noreturn void serve(struct gpu_readings *readings, int ready, pid_t launcher)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    helper_rename("bl-gpu");
    setpgid(0, 0);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_retire(fd);
    struct nvml nvml;
    for (bool loaded = load(&nvml, readings); loaded && getppid() == launcher;) {
        read_devices(&nvml, readings);
        fd_close(&ready);
        poll(NULL, 0, READ_EVERY_MS);
    }
    _exit(0);
}

const char *gpu_start(struct gpu *gpu)
{
    int ready[2];
    struct gpu_readings *readings =
        mmap(NULL, sizeof *readings, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (readings == MAP_FAILED || pipe2(ready, O_CLOEXEC) != 0)
        return "out of resources";
    readings->memory_bytes = readings->util_percent = ABSENT;
    pid_t launcher = getpid();
    *gpu = (struct gpu){helper_fork(&ready[1], 1), readings};
    if (gpu->helper == 0)
        serve(readings, ready[1], launcher);
    close(ready[1]);
    poll(&(struct pollfd){.fd = ready[0], .events = POLLIN}, 1, START_WAIT_MS);
    close(ready[0]);
    if (readings->memory_bytes != ABSENT || readings->util_percent != ABSENT)
        return NULL;
    return readings->problem[0] ? readings->problem : "NVML shows no device";
}

void gpu_note_problem(struct emitter *emitter, const char *problem)
{
    emit_note(emitter, "no_gpu",
              "--gpu found no working NVIDIA driver, so there are no GPU figures: %s.", problem);
}

void gpu_fill(const struct gpu *gpu, struct sample_event *sample)
{
    sample->gpu_memory_bytes = gpu->readings ? gpu->readings->memory_bytes : ABSENT;
    sample->gpu_util_percent = gpu->readings ? gpu->readings->util_percent : ABSENT;
}

void gpu_stop(struct gpu *gpu)
{
    if (gpu->helper > 0)
        kill(gpu->helper, SIGKILL);
}
