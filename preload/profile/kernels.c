/* CUPTI is opened at run time, so that building needs no CUDA. It starts a thread, which hands back
 * each buffer of records once that is full or has been asked for, and all its kernels have ended.
 */
#include "preload/cuda/kernels.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "common/sys.h"
#include "preload/core/channel.h"
#include "preload/core/libc.h"
#include "preload/core/shim.h"
#include "preload/core/symbols.h"
#include "preload/cuda/driver.h"

#define BUFFER_BYTES (256 << 10)  /* about 1,200 kernels */
#define COLLECT_EVERY_NS 20000000 /* it takes about 50 µs */
#define NAME_BYTES_MAX 1024

enum { KIND_CONCURRENT_KERNEL = 10, FLUSH_FORCED = 1 };

/* What all versions of CUpti_ActivityKernel since the fourth have in common. */
struct activity {
    uint32_t kind;
    uint32_t unused[3];
    int64_t start_ns; /* both are 0 if it has not run yet */
    int64_t end_ns;
    uint64_t more_unused[9];
    const char *name; /* one string serves all records of a kernel */
};

typedef void request_fn(void **buffer, size_t *size, size_t *most_records);
typedef void complete_fn(void *context, uint32_t stream, void *buffer, size_t size, size_t used);

static struct {
    int (*set_callbacks)(request_fn *request, complete_fn *complete);
    int (*enable)(int kind);
    int (*disable)(int kind);
    int (*flush)(uint32_t flags);
    int (*next)(void *buffer, size_t used, struct activity **record);
    int (*now)(int64_t *ns);
} cupti;

static _Atomic int32_t timed_in; /* the process; a forked child lacks CUPTI's thread */
static atomic_bool is_owing;     /* it has told the launcher that kernels will follow */
static atomic_bool has_other_profiler;

static void give_buffer(void **buffer, size_t *size, size_t *most_records)
{
    *buffer = sys_map(BUFFER_BYTES, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static bool is_finished_kernel(const struct activity *record)
{
    return record->kind == KIND_CONCURRENT_KERNEL && record->name && record->start_ns > 0 &&
           record->end_ns >= record->start_ns;
}

/* What does not fit is folded into the last letters, so that symbols stay different. */
static size_t put_symbol(char *to, const char *symbol)
{
    enum { HASH_LETTERS = 8 };
    size_t size = string_append(to, 0, NAME_BYTES_MAX, symbol);
    if (!symbol[size])
        return size;
    uint32_t hash = 0;
    for (const char *at = symbol; *at; at++)
        hash = hash * 16777619U + (unsigned char)*at;
    for (size_t at = size - HASH_LETTERS; at < size; at++, hash >>= 4)
        to[at] = (char)('a' + hash % 16);
    return size;
}

/* Sends the times of `record` and of later ones with its name, as many as one message holds, and
 * takes the name out of those. */
static void send_same_kernel(void *buffer, size_t used, struct activity *record, int64_t offset_ns)
{
    enum { TIMES_MAX = (WIRE_TEXT_MAX - NAME_BYTES_MAX) / sizeof(struct wire_kernel) };
    struct wire_kernel text[WIRE_TEXT_MAX / sizeof(struct wire_kernel)];
    const char *name = record->name;
    size_t count = 0;
    do {
        if (is_finished_kernel(record) && record->name == name) {
            text[count++] =
                (struct wire_kernel){record->start_ns + offset_ns, record->end_ns + offset_ns};
            record->name = NULL;
        }
    } while (count < TIMES_MAX && cupti.next(buffer, used, &record) == 0);
    struct wire_record message;
    channel_quick_record(&message, WIRE_KERNELS);
    message.result = (int64_t)count;
    size_t name_size = put_symbol((char *)(text + count), name);
    channel_send_bytes(&message, (const char *)text, count * sizeof *text + name_size);
}

static void take_buffer(void *context, uint32_t stream, void *buffer, size_t size, size_t used)
{
    (void)context;
    (void)stream;
    int64_t now_ns = 0;
    cupti.now(&now_ns);
    int64_t offset_ns = sys_now() - now_ns;
    for (struct activity *record = NULL; channel_page() && cupti.next(buffer, used, &record) == 0;)
        if (is_finished_kernel(record))
            send_same_kernel(buffer, used, record, offset_ns);
    sys_call(SYS_munmap, buffer, size);
}

static bool open_in(const char *folder, size_t folder_size, const char *name)
{
    char path[PATH_MAX];
    size_t size = string_append(path, 0, folder_size < PATH_MAX ? folder_size + 1 : 1, folder);
    string_append(path, size, sizeof path, name);
    return NEXT(dlopen)(path, RTLD_NOW) != NULL;
}

/* The program's own copy comes first. Then the one beside its runtime, since the loader would give
 * ours to a library that asks for that one later. */
static void open_cupti(void)
{
    static const char *const FOLDERS[] = {"", "/usr/local/cuda/lib64/",
                                          "/usr/local/cuda/extras/CUPTI/lib64/"};
    static const char *const NAMES[] = {"libcupti.so.13", "libcupti.so.12"};
    struct definition runtime = symbols_next("cudaMalloc", NULL);
    const char *beside = runtime.address ? runtime.object : "";
    bool is_open = symbols_next("cuptiActivityEnable", NULL).address;
    for (size_t i = driver_version() < 13000; i < COUNT_OF(NAMES); i++) {
        is_open = is_open || open_in(beside, (size_t)(string_base_name(beside) - beside), NAMES[i]);
        for (size_t folder = 0; folder < COUNT_OF(FOLDERS); folder++)
            is_open = is_open || open_in(FOLDERS[folder], PATH_MAX - 1, NAMES[i]);
    }
    NEXT(dlerror)();
}

static void set_owing(bool owes)
{
    if (is_owing == owes || atomic_exchange(&is_owing, owes) == owes || !channel_page())
        return;
    struct wire_record record = channel_record(WIRE_KERNELS);
    record.detail = owes;
    channel_send(&record, NULL);
}

/* _exit cannot do this: it may be called by a signal handler that has interrupted CUPTI. */
static void collect_last(void)
{
    cupti.flush(FLUSH_FORCED);
    set_owing(false);
}

static void collect_at_exit(void)
{
    if (timed_in == sys_getpid())
        collect_last();
}

/* Returns why it could not, or NULL. */
static const char *enable(void)
{
    if (has_other_profiler || environment_get(environ, "CUDA_INJECTION64_PATH") ||
        environment_get(environ, "NV_COMPUTE_PROFILER_PERFWORKS_DIR"))
        return "it runs under another profiler";
    open_cupti();
#define FIND(member, name) (cupti.member = symbols_next(name, NULL).address)
    if (!FIND(set_callbacks, "cuptiActivityRegisterCallbacks") ||
        !FIND(enable, "cuptiActivityEnable") || !FIND(disable, "cuptiActivityDisable") ||
        !FIND(flush, "cuptiActivityFlushAll") || !FIND(next, "cuptiActivityGetNextRecord") ||
        !FIND(now, "cuptiGetTimestamp"))
        return "libcupti.so.12 or .13 of the CUDA toolkit is not in LD_LIBRARY_PATH";
    if (cupti.set_callbacks(give_buffer, take_buffer) || cupti.enable(KIND_CONCURRENT_KERNEL))
        return "CUPTI did not start; it may be older than the driver or the GPU";
    timed_in = sys_getpid();
    atexit(collect_at_exit); /* after CUPTI's own handlers, so that it runs before them */
    return NULL;
}

void kernels_start(void)
{
    static atomic_bool has_started;
    const struct wire_page *page = channel_page();
    if (!page || !page->wants_profile || atomic_exchange(&has_started, true))
        return;
    int saved_errno = errno;
    const char *problem = enable();
    if (problem)
        driver_report(WIRE_NO_KERNELS, problem);
    errno = saved_errno;
}

void kernels_expect(void)
{
    if (!is_owing && timed_in == self_pid())
        set_owing(true);
}

void kernels_collect(bool at_once)
{
    static _Atomic int64_t last_ns;
    if (!timed_in || timed_in != self_pid())
        return;
    int64_t now = sys_now();
    if (at_once || now - last_ns >= COLLECT_EVERY_NS) {
        last_ns = now;
        cupti.flush(0);
    }
}

void kernels_give_way(void)
{
    has_other_profiler = true;
    if (!timed_in || atomic_exchange(&timed_in, 0) != sys_getpid())
        return;
    cupti.disable(KIND_CONCURRENT_KERNEL);
    collect_last();
    driver_report(WIRE_NO_KERNELS, "it started a profiler of its own, and benchline gave way");
}
