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

#define MIB_BITS 32

struct nvml_process {
    unsigned pid;
    unsigned long long bytes; /* all ones if it is not known */
    unsigned instance_ids[2];
};

struct nvml {
    int (*init)(void);
    int (*count)(unsigned *count);
    int (*device)(unsigned index, void **device);
    int (*memory)(void *device, unsigned long long total_free_used[3]);
    int (*utilisation)(void *device, unsigned gpu_and_memory[2]);
    /* Old drivers lack these. */
    int (*processes)(void *device, unsigned *count, struct nvml_process *list);
    int (*mig_mode)(void *device, unsigned *current, unsigned *pending);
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
    /* Not _v3, whose entries are longer in drivers 535.43 to 535.86 than in the others. */
    nvml->processes = dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v2");
    nvml->mig_mode = dlsym(library, "nvmlDeviceGetMigMode");
    if (!nvml->init || !nvml->count || !nvml->device || !nvml->memory || !nvml->utilisation)
        return false;
    int error = nvml->init();
    if (error)
        snprintf(readings->problem, sizeof readings->problem, "NVML did not start (error %d)",
                 error);
    return !error;
}

/* Appends them after the first `listed`, and returns the new length. */
static size_t list_users(const struct nvml *nvml, void *device, struct gpu_readings *readings,
                         size_t listed)
{
    struct nvml_process list[GPU_USERS_MAX];
    unsigned count = GPU_USERS_MAX;
    if (!nvml->processes || nvml->processes(device, &count, list) != 0)
        return listed;
    for (unsigned i = 0; i < count && listed < GPU_USERS_MAX; i++)
        if (list[i].pid && list[i].bytes / MIB <= UINT32_MAX)
            readings->users[listed++] = (uint64_t)list[i].pid << MIB_BITS | list[i].bytes / MIB;
    return listed;
}

static void read_devices(const struct nvml *nvml, struct gpu_readings *readings)
{
    int64_t used = ABSENT;
    int64_t busiest = ABSENT;
    size_t listed = 0;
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
        unsigned modes[2];
        if (nvml->mig_mode && nvml->mig_mode(device, &modes[0], &modes[1]) == 0 && modes[0])
            readings->has_mig = true;
        listed = list_users(nvml, device, readings, listed);
    }
    readings->users[listed] = 0;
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
    if (readings->has_mig)
        return NULL;
    return readings->problem[0] ? readings->problem : "NVML shows no device";
}

void gpu_note_problem(struct emitter *emitter, const char *problem)
{
    emit_note(emitter, NOTE_NO_GPU,
              "--gpu found no working NVIDIA driver, so there are no GPU figures: %s.", problem);
}

void gpu_note_gaps(const struct gpu *gpu, struct emitter *emitter)
{
    const struct gpu_readings *readings = gpu->readings;
    if (readings && readings->has_mig)
        emit_note(emitter, NOTE_GPU_MIG,
                  "A device is in MIG mode, for which NVML gives no utilisation, and memory only "
                  "to those with the right to ask.");
}

/* In a container, NVML may give the host's pids. So a 0 means none only once a pid has matched. */
static int64_t own_bytes(struct gpu_readings *readings, const struct tree *tree)
{
    int64_t bytes = 0;
    uint64_t user;
    for (size_t i = 0; (user = readings->users[i]); i++) {
        if (tree_find(tree, (pid_t)(user >> MIB_BITS))) {
            bytes += (uint32_t)user * MIB;
            readings->shows_own_pids = true;
        }
    }
    return readings->shows_own_pids ? bytes : ABSENT;
}

void gpu_fill(const struct gpu *gpu, const struct tree *tree, struct sample_event *sample)
{
    sample->gpu_own_bytes = gpu->readings ? own_bytes(gpu->readings, tree) : ABSENT;
    sample->gpu_memory_bytes = gpu->readings ? gpu->readings->memory_bytes : ABSENT;
    sample->gpu_util_percent = gpu->readings ? gpu->readings->util_percent : ABSENT;
}

void gpu_stop(struct gpu *gpu)
{
    if (gpu->helper > 0)
        kill(gpu->helper, SIGKILL);
}
