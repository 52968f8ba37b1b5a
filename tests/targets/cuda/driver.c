/* A mock libcuda.so.1 that speaks the driver's lookup protocol. A pin touches its pages, as the
 * real one does. MOCK_INIT_MS and MOCK_PIN_MS add time; a pin of 13 bytes fails, and one of 17
 * hangs.
 *
 * There is one stream. A kernel is its own name, and runs for as many milliseconds as its grid is
 * wide. Waits spin, or with MOCK_BLOCKING sleep. With MOCK_COSTS, pins work in the kernel one at a
 * time, and copies take time. MOCK_VERSION is the driver's, and MOCK_NO_EVENTS makes events fail.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALISED = 3, NOT_FOUND = 500 };

enum { NOT_READY = 600, PINS_MAX = 20000, HOST = 1, DEVICE = 2 };
enum { QUEUE_LENGTH = 1024, RELAXED = 2, CAPTURE_SPOILT = 901 };
#define ON_DEVICE (1UL << 60)

static int initialised;
static _Atomic int64_t busy_until;
static pthread_mutex_t pinning = PTHREAD_MUTEX_INITIALIZER;
static struct pin {
    uintptr_t start;
    size_t bytes;
} pins[PINS_MAX];
static size_t pins_used;
static _Thread_local int capture_mode;
static _Thread_local int captures;      /* this thread */
static _Atomic int capture_result = -1; /* while there is no capture */
void (*mock_on_kernel)(const char *name, int64_t start, int64_t end);

static int64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int wait_until(int64_t end)
{
    while (end && now(CLOCK_MONOTONIC) < end)
        if (getenv("MOCK_BLOCKING"))
            usleep(20000);
    return 0;
}

/* 250 ms of system time a GiB, however busy the machine is. */
static void remember_pin(void *memory, size_t bytes)
{
    static char zeros[1 << 18];
    pthread_mutex_lock(&pinning);
    if (getenv("MOCK_COSTS")) {
        int source = open("/dev/zero", O_RDONLY);
        int64_t end = now(CLOCK_THREAD_CPUTIME_ID) + (int64_t)bytes / 4;
        while (now(CLOCK_THREAD_CPUTIME_ID) < end && read(source, zeros, sizeof zeros) > 0) {
        }
        close(source);
    }
    size_t at = 0;
    while (at < pins_used && pins[at].start)
        at++;
    pins[at] = (struct pin){(uintptr_t)memory, bytes};
    pins_used += at == pins_used;
    pthread_mutex_unlock(&pinning);
}

static struct pin *find_pin(uintptr_t address)
{
    for (struct pin *pin = pins; pin < pins + pins_used; pin++)
        if (address - pin->start < pin->bytes)
            return pin;
    return NULL;
}

static void forget_pin(void *memory)
{
    wait_until(busy_until);
    struct pin *pin = find_pin((uintptr_t)memory);
    if (pin)
        *pin = (struct pin){0};
}

static void take_time(const char *variable)
{
    const char *milliseconds = getenv(variable);
    if (milliseconds)
        usleep((useconds_t)strtol(milliseconds, NULL, 10) * 1000);
}

int cuInit(unsigned flags)
{
    take_time("MOCK_INIT_MS");
    initialised = 1;
    return flags ? INVALID_VALUE : 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    take_time("MOCK_INIT_MS");
    *context = &initialised;
    return device ? INVALID_VALUE : 0;
}

int cuCtxCreate_v3(void **context, void *affinity, int count, unsigned flags, int device)
{
    *context = &initialised;
    return !affinity && count == 3 && flags == 4 && device == 5 ? 0 : INVALID_VALUE;
}

int cuMemHostRegister_v2(void *memory, size_t bytes, unsigned flags)
{
    flags &= ~2U; /* mapped for the device */
    if (!initialised || flags)
        return flags ? INVALID_VALUE : NOT_INITIALISED;
    if (bytes == 13)
        return OUT_OF_MEMORY;
    if (bytes == 17)
        pause();
    pthread_mutex_lock(&pinning);
    for (volatile char *at = memory; at < (char *)memory + bytes; at += 4096)
        __atomic_fetch_add(at, 0, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&pinning);
    take_time("MOCK_PIN_MS");
    remember_pin(memory, bytes);
    return 0;
}

int cuMemHostUnregister(void *memory)
{
    forget_pin(memory);
    return memory ? 0 : INVALID_VALUE;
}

int cuMemHostAlloc(void **memory, size_t bytes, unsigned flags)
{
    *memory = malloc(bytes);
    remember_pin(*memory, bytes);
    return flags ? INVALID_VALUE : 0;
}

int cuMemAllocHost_v2(void **memory, size_t bytes)
{
    return cuMemHostAlloc(memory, bytes, 0);
}

int cuMemAllocHost(void **memory, unsigned bytes)
{
    return cuMemHostAlloc(memory, bytes, 0);
}

int cuMemFreeHost(void *memory)
{
    forget_pin(memory);
    free(memory);
    return 0;
}

int cuPointerGetAttributes(unsigned count, const int *attributes, void **values, uintptr_t address)
{
    for (unsigned i = 0; i < count; i++)
        *(unsigned *)values[i] = attributes[i] != 2    ? 0
                                 : address & ON_DEVICE ? DEVICE
                                 : find_pin(address)   ? HOST
                                                       : 0;
    return 0;
}

/* At 4 GiB/s after earlier kernels, or for pinned memory at once. */
int cuMemcpyAsync(uintptr_t to, uintptr_t from, size_t bytes)
{
    uintptr_t host = to & ON_DEVICE ? from : to;
    if (!to || !from)
        return INVALID_VALUE;
    if (!captures && !(host & ON_DEVICE) && !find_pin(host) && bytes > 4096 &&
        getenv("MOCK_COSTS")) {
        wait_until(busy_until);
        wait_until(now(CLOCK_MONOTONIC) + (int64_t)bytes / 4);
    }
    return 0;
}

int cuMemcpyHtoD_v2(uintptr_t to, uintptr_t from, size_t bytes)
{
    return wait_until(busy_until) + cuMemcpyAsync(to, from, bytes);
}

int cuMemcpyHtoDAsync_v2(uintptr_t to, uintptr_t from, size_t bytes)
{
    return cuMemcpyAsync(to, from, bytes);
}

int cuMemcpyDtoH_v2(uintptr_t to, uintptr_t from, size_t bytes)
{
    return cuMemcpyHtoD_v2(to, from, bytes);
}

int cuMemcpy2DUnaligned_v2(const void *description)
{
    return description ? 0 : INVALID_VALUE;
}

int cuMemcpy3D_v2(const void *description)
{
    return description ? 0 : INVALID_VALUE;
}

int cuMemcpyWithAttributesAsync(uintptr_t to, uintptr_t from, size_t bytes)
{
    return cuMemcpyAsync(to, from, bytes);
}

int cuMemcpyBatchAsync_v2(void *to, void *from, void *sizes)
{
    return to && from && sizes ? 0 : INVALID_VALUE;
}

int cuCtxSynchronize(void)
{
    return wait_until(busy_until);
}

int cuDriverGetVersion(int *version)
{
    const char *given = getenv("MOCK_VERSION");
    *version = given ? (int)strtol(given, NULL, 10) : 13000;
    return 0;
}

/* Begins or ends the capture of a graph. */
int mock_capture(int begins)
{
    int result = begins ? 0 : capture_result;
    captures = begins;
    capture_result = begins ? 0 : -1;
    return result;
}

int cuStreamIsCapturing(void *stream, int *status)
{
    *status = captures;
    return stream ? INVALID_VALUE : 0;
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
    int old = capture_mode;
    capture_mode = *mode;
    *mode = old;
    return 0;
}

static int query(int64_t ready_at)
{
    if (capture_result == 0 && (captures || capture_mode != RELAXED))
        capture_result = CAPTURE_SPOILT;
    return now(CLOCK_MONOTONIC) < ready_at ? NOT_READY : 0;
}

int cuStreamQuery(void)
{
    return query(busy_until);
}

int cuEventCreate(int64_t **event)
{
    *event = getenv("MOCK_NO_EVENTS") ? NULL : malloc(sizeof **event);
    return *event ? 0 : OUT_OF_MEMORY;
}

static int64_t next_start(void)
{
    int64_t time = now(CLOCK_MONOTONIC);
    return time > busy_until ? time : busy_until;
}

int cuEventRecord(int64_t *event)
{
    *event = next_start();
    return 0;
}

int cuEventQuery(const int64_t *event)
{
    return query(*event);
}

int cuEventElapsedTime(float *milliseconds, const int64_t *start, const int64_t *end)
{
    *milliseconds = (float)(*end - *start) / 1e6F;
    return query(*end);
}

int cuEventDestroy_v2(int64_t *event)
{
    free(event);
    return 0;
}

int cuMemAlloc_v2(uintptr_t *memory, size_t bytes)
{
    *memory = ON_DEVICE;
    return bytes >> 40 ? OUT_OF_MEMORY : 0;
}

int cuMemFree_v2(void)
{
    return wait_until(busy_until);
}

int cuLaunchKernel(const char *kernel, unsigned width, unsigned a, unsigned b, unsigned c,
                   unsigned d, unsigned e, unsigned shared, long stream, long parameters,
                   long extra)
{
    static int64_t ends[QUEUE_LENGTH];
    static size_t launches;
    int64_t *slot = &ends[launches++ % QUEUE_LENGTH];
    wait_until(*slot);
    int64_t start = next_start();
    busy_until = *slot = start + width * 1000000L;
    if (mock_on_kernel)
        mock_on_kernel(kernel, start, *slot);
    return a + b + c + d + e == 5 && shared == 8 && stream == 9 && parameters == 10 && extra == 11
               ? 0
               : INVALID_VALUE;
}

int cuGraphLaunch(void)
{
    return 0;
}

int cuDevicePrimaryCtxReset_v2(void)
{
    memset(pins, 0, pins_used * sizeof *pins);
    return wait_until(busy_until);
}

int cuMemCreate(uint64_t *handle)
{
    static uint64_t last = 0x5000;
    *handle = last += 16;
    return 0;
}

int cuMemMap(void *memory)
{
    return memory ? 0 : INVALID_VALUE;
}

int cuMemUnmap(void *memory)
{
    return memory ? 0 : INVALID_VALUE;
}

int cuMemRelease(uint64_t handle)
{
    return handle ? 0 : INVALID_VALUE;
}

int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags);

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status)
{
    int result = cuGetProcAddress(name, function, version, flags);
    if (status)
        *status = result != 0;
    return 0;
}

int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
    const struct {
        const char *name;
        int since;
        void *function;
    } entries[] = {
        {"cuGetProcAddress", 11030, cuGetProcAddress},
        {"cuGetProcAddress", 12000, cuGetProcAddress_v2},
        {"cuInit", 2000, cuInit},
        {"cuDevicePrimaryCtxRetain", 7000, cuDevicePrimaryCtxRetain},
        {"cuCtxCreate", 11040, cuCtxCreate_v3},
        {"cuMemHostRegister", 6050, cuMemHostRegister_v2},
        {"cuMemHostUnregister", 4000, cuMemHostUnregister},
        {"cuMemHostAlloc", 2020, cuMemHostAlloc},
        {"cuMemAllocHost", 2000, cuMemAllocHost},
        {"cuMemAllocHost", 3020, cuMemAllocHost_v2},
        {"cuMemFreeHost", 2000, cuMemFreeHost},
        {"cuMemcpyAsync", 4000, cuMemcpyAsync},
        {"cuMemcpyHtoD", 3020, cuMemcpyHtoD_v2},
        {"cuMemcpyHtoDAsync", 3020, cuMemcpyHtoDAsync_v2},
        {"cuMemcpyDtoH", 3020, cuMemcpyDtoH_v2},
        {"cuCtxSynchronize", 2000, cuCtxSynchronize},
        {"cuStreamQuery", 2000, cuStreamQuery},
        {"cuMemAlloc", 3020, cuMemAlloc_v2},
        {"cuMemFree", 3020, cuMemFree_v2},
        {"cuLaunchKernel", 4000, cuLaunchKernel},
        {"cuGraphLaunch", 10000, cuGraphLaunch},
        {"cuDevicePrimaryCtxReset", 11000, cuDevicePrimaryCtxReset_v2},
    };
    *function = NULL;
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        if (!strcmp(name, entries[i].name) && entries[i].since <= version)
            *function = entries[i].function;
    return flags ? INVALID_VALUE : *function ? 0 : NOT_FOUND;
}
