/* Finds the objects that are new, and gets a plan for each.
 *
 * Nearly every object's start-up code calls __gmon_start__, if that exists, before its
 * constructors. So exporting it shows each load before any of the new code runs. A hook on dlopen
 * would not: it would also change the caller, whose RUNPATH decides where to search.
 *
 * A plan is looked up by the identity of the file. If there is none yet, the shim holds the file
 * open for the launcher, and waits until that has written one. */
#include "preload/timing/timing.h"

#if defined(__x86_64__)

#include <cpuid.h>
#include <errno.h>
#include <sys/auxv.h>

#include "common/sys.h"
#include "preload/calls/counters.h"
#include "preload/core/channel.h"
#include "preload/core/objects.h"
#include "preload/core/self.h"
#include "preload/core/shim.h"
#include "preload/core/symbols.h"
#include "preload/timing/state.h"

#define LOCK_WAIT_NS 1000000
#define LOCK_WAITS 10000
#define ALL_NAMES UINT64_MAX

static const char *_Atomic plans; /* NULL until all is set up */
static _Atomic int32_t locked_by; /* a pid, since a fork may copy the lock */
static _Atomic uint64_t seen_generation;
static bool has_seen_start_up; /* so it is this __gmon_start__ that objects call */

static void report(enum unpatched reason, uint64_t names, const char *path)
{
    struct wire_record record = channel_record(WIRE_UNPATCHED);
    record.detail = (uint8_t)reason;
    record.addr = names;
    channel_send(&record, path);
}

static const struct plan *find_plan(const struct wire_page *page, uint64_t key)
{
    for (size_t at = 0; at < page->plans_size;) {
        const struct plan *plan = (const void *)(plans + at);
        if (plan->key == key)
            return plan;
        at += sizeof *plan + plan->count * sizeof *plan->patches;
    }
    return NULL;
}

static const struct plan *get_plan(const struct wire_page *page, const struct object *object)
{
    int fd = sys_open(*object->name ? object->name : "/proc/self/exe", O_RDONLY | O_NONBLOCK);
    struct stat status;
    const struct plan *plan = NULL;
    if (fd < 0 || sys_call(SYS_fstat, fd, &status) != 0) {
        report(UNPATCHED_UNREADABLE, ALL_NAMES, object->name);
    } else {
        uintptr_t dynamic = (uintptr_t)object->dynamic - object->base;
        uint64_t key = plan_key(&status, dynamic);
        if (!(plan = find_plan(page, key))) {
            struct wire_record record = channel_record(WIRE_ASK_PLAN);
            record.addr = key;
            record.result = fd;
            channel_send(&record, *object->name ? object->name : (char *)getauxval(AT_EXECFN));
        }
        if (!plan && !(plan = find_plan(page, key)))
            report(UNPATCHED_NO_ANSWER, ALL_NAMES, object->name);
    }
    if (fd >= 0)
        sys_close(fd);
    return plan;
}

static uint64_t names_in(const struct plan *plan)
{
    uint64_t names = 0;
    for (size_t i = 0; i < plan->count; i++)
        names |= plan->patches[i].names;
    return names;
}

static uint64_t identity_of(const struct object *object)
{
    size_t size = 0;
    while (object->name[size])
        size++;
    return plan_digest(object->name, size) ^ (uintptr_t)object->dynamic;
}

static struct known_object *find_known(uint64_t identity)
{
    for (size_t i = 0; i < timing.objects_added && i < OBJECTS_MAX; i++)
        if (timing.objects[i].identity == identity)
            return &timing.objects[i];
    return NULL;
}

/* `starting` points to an address in the object whose start-up code runs, or to 0. That object may
 * be a new file with the name and the address of an old one. */
static bool visit(const struct object *object, void *starting)
{
    uintptr_t caller = *(const uintptr_t *)starting;
    struct wire_page *page = channel_page();
    if (!page || object_is_shim(object) || string_after(object->name, "linux-vdso") ||
        object->base == getauxval(AT_SYSINFO_EHDR))
        return false;
    uint64_t identity = identity_of(object);
    struct known_object *known = find_known(identity);
    if (known && (caller < known->code_start || caller >= known->code_end) &&
        (!known->witness || install_is_in_place(known->witness)))
        return false;

    const struct plan *plan = get_plan(page, object);
    /* Another thread is still loading it, and its start-up code will lead here again. */
    if (!caller && has_seen_start_up && plan && plan->announces_load && !known)
        return false;
    known = known ? known : &timing.objects[timing.objects_added++ % OBJECTS_MAX];
    /* Code usually lies before the dynamic section. */
    *known = (struct known_object){identity, object->base, .code_end = (uintptr_t)object->dynamic};
    if (plan && plan->code_end) {
        known->code_start = object->base + plan->code_start;
        known->code_end = object->base + plan->code_end;
        known->generated_start = object->base + plan->generated_start;
        known->generated_end = object->base + plan->generated_end;
    }
    if (plan && plan->count) {
        enum unpatched reason;
        known->witness =
            install_plan(plan, object->base, !caller || !plan->announces_load, &reason);
        if (!known->witness)
            report(reason, names_in(plan), object->name);
    }
    return false;
}

static bool has_shadow_stack(void)
{
    uint64_t pointer = 0;
    __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(pointer)); /* rdssp, or a no-op */
    return pointer;
}

static bool map_threads(void)
{
    size_t alignment = _Alignof(struct timed_thread);
    size_t bytes = sizeof(struct timed_thread) + timing.names * sizeof(struct tally);
    timing.thread_bytes = (bytes + alignment - 1) / alignment * alignment;
    size_t size = sizeof *timing.table + THREADS_MAX * timing.thread_bytes;
    timing.table = sys_map(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (timing.table) {
        sys_call(SYS_madvise, timing.table, size, MADV_WIPEONFORK);
        sys_call(SYS_madvise, timing.table, size, MADV_NOHUGEPAGE);
    }
    return timing.table;
}

static bool map_plans(void)
{
    int fd = channel_open_page(O_RDONLY);
    if (fd < 0)
        return false;
    void *mapped =
        (void *)sys_call(SYS_mmap, NULL, PLANS_BYTES, PROT_READ, MAP_SHARED, fd, PLANS_OFFSET);
    sys_close(fd);
    plans = mapped == MAP_FAILED ? NULL : mapped;
    return mapped != MAP_FAILED;
}

static void set_up(const struct wire_page *page)
{
    unsigned unused;
    unsigned features;
    __cpuid(1, unused, unused, features, unused);
    timing.has_xsave = features & bit_OSXSAVE;
    timing.names = page->function_names;
    timing.clock = symbols_in_vdso("__vdso_clock_gettime");
    for (unsigned name = 0; name < timing.names; name++)
        timing.spare[name] = counters_own(WIRE_FIRST_FUNCTION + name);
    if (has_shadow_stack())
        report(UNPATCHED_SHADOW_STACK, ALL_NAMES, "");
    else if (!timing.clock)
        report(UNPATCHED_NO_CLOCK, ALL_NAMES, "");
    else if (!map_threads() || !map_plans())
        report(UNPATCHED_NO_ROOM, ALL_NAMES, "");
}

static bool lock(int waits)
{
    for (int32_t pid = sys_getpid(); atomic_exchange(&locked_by, pid) == pid;) {
        if (!waits--)
            return false;
        sys_call(SYS_nanosleep, &(struct timespec){.tv_nsec = LOCK_WAIT_NS}, NULL);
    }
    return true;
}

static void look(uintptr_t starting)
{
    struct wire_page *page = channel_page();
    if (!page || !page->function_names || page->function_names > WIRE_FUNCTIONS_MAX)
        return;
    int saved_errno = errno;
    if (lock(starting ? LOCK_WAITS : 0)) {
        if (!timing.names)
            set_up(page);
        has_seen_start_up |= starting && !address_in_shim((const void *)starting);
        seen_generation = objects_generation();
        if (plans)
            objects_each(visit, &starting);
        locked_by = 0;
    }
    errno = saved_errno;
}

EXPORT void __gmon_start__(void); // NOLINT

void __gmon_start__(void) // NOLINT
{
    look((uintptr_t)__builtin_return_address(0));
}

void timing_start(void)
{
    look(0);
}

void timing_catch_up(void)
{
    if (plans && objects_generation() != seen_generation)
        look(0);
}

#else

void timing_start(void)
{
}

void timing_catch_up(void)
{
}

#endif
