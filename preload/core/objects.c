/* Walks the loader's list of objects.
 *
 * dl_iterate_phdr takes a lock, which glibc does not reset in the child of a fork: if another
 * thread held it, the child would wait for ever. And sanitizers call dlsym before their own
 * dl_iterate_phdr works. So the list is read as a debugger reads it, with no lock: always for the
 * objects that came with the program, and for all in a forked child and before the constructor.
 * musl has neither the trouble nor _r_debug. */
#include "preload/core/objects.h"

#include <errno.h>

#include "common/sys.h"
#include "preload/core/self.h"
#include "preload/core/shim.h"

#pragma weak _r_debug

#define UNLOAD_WAIT_NS 100000
#define UNLOAD_WAITS 100

/* Set by the linker: the bounds of the shim's code. */
extern const char __ehdr_start[] __attribute__((visibility("hidden"))); // NOLINT
extern const char __etext[] __attribute__((visibility("hidden")));      // NOLINT

static int startup_objects;
static int32_t startup_pid;
static const char *own_path = "";

struct walk {
    bool (*visit)(const struct object *object, void *context);
    void *context;
    int count;
    int skipped; /* at the start of the list, as they have been visited */
};

static bool step(struct walk *walk, struct object object)
{
    object.permanent = ++walk->count <= startup_objects;
    object.last_permanent = walk->count == startup_objects;
    return walk->count > walk->skipped && walk->visit(&object, walk->context);
}

struct object object_from(const struct dl_phdr_info *info)
{
    struct object object = {info->dlpi_addr, .name = info->dlpi_name ? info->dlpi_name : ""};
    for (int i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            object.dynamic = (const void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    return object;
}

static int step_locked(struct dl_phdr_info *info, size_t size, void *walk)
{
    (void)size;
    return step(walk, object_from(info));
}

static bool must_not_lock(void)
{
    if (!&_r_debug)
        return false;
    int saved_errno = errno;
    bool forked = startup_pid <= 0 || confined || self_ids(sys_now()).pid != startup_pid;
    errno = saved_errno;
    return forked;
}

/* Another thread may be unloading a library. One that was at the time of the fork never finishes.
 */
static void await_unloading(void)
{
    static atomic_bool never_ends;
    for (int i = 0; !never_ends && (*(volatile struct r_debug *)&_r_debug).r_state == RT_DELETE;
         i++) {
        int saved_errno = errno;
        sys_call(SYS_nanosleep, &(struct timespec){.tv_nsec = UNLOAD_WAIT_NS}, NULL);
        errno = saved_errno;
        never_ends = i == UNLOAD_WAITS;
    }
}

void objects_each(bool (*visit)(const struct object *object, void *context), void *context)
{
    struct walk walk = {visit, context, 0, 0};
    const struct link_map *map = &_r_debug ? _r_debug.r_map : NULL;
    for (; map; map = map->l_next) {
        if (startup_objects && walk.count == startup_objects && !must_not_lock())
            break;
        if (step(&walk, (struct object){map->l_addr, map->l_name, .dynamic = map->l_ld}))
            return;
        if (startup_objects && walk.count >= startup_objects)
            await_unloading();
    }
    if (map || !walk.count)
        dl_iterate_phdr(step_locked, &(struct walk){visit, context, 0, walk.count});
}

static int read_generation(struct dl_phdr_info *info, size_t size, void *generation)
{
    (void)size;
    *(uint64_t *)generation = info->dlpi_adds + info->dlpi_subs;
    return 1;
}

static bool add_to_hash(const struct object *object, void *hash)
{
    *(uint64_t *)hash = (*(uint64_t *)hash * 33 + (uintptr_t)object->dynamic) & INT64_MAX;
    return false;
}

uint64_t objects_generation(void)
{
    uint64_t generation = 0;
    if (must_not_lock())
        objects_each(add_to_hash, &generation);
    else
        dl_iterate_phdr(read_generation, &generation);
    return generation;
}

/* Objects up to the loader came with the program. Any after it may have come from a constructor's
 * dlopen, so they are checked before each use like a plug-in. */
static bool count_to_loader(const struct object *object, void *count)
{
    ++*(int *)count;
    if (object_is_shim(object))
        own_path = object->name;
    for (const char *c = object->name; *c && !startup_objects; c++)
        if (string_after(c, "/ld-"))
            startup_objects = *(int *)count;
    return false;
}

void objects_start(void)
{
    int count = 0;
    objects_each(count_to_loader, &count);
    startup_pid = sys_getpid();
}

uintptr_t object_number(const struct object *object, long tag)
{
    for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

static uintptr_t distance(uintptr_t a, uintptr_t b)
{
    return a > b ? a - b : b - a;
}

/* glibc relocates some entries in place; musl and the vDSO leave the addresses that the linker
 * chose, which need not be low. The right one lies in the object, and so near its dynamic section.
 */
const void *object_table(const struct object *object, long tag)
{
    uintptr_t value = object_number(object, tag);
    uintptr_t moved = value + object->base;
    uintptr_t inside = (uintptr_t)object->dynamic;
    return (const void *)(value && distance(moved, inside) < distance(value, inside) ? moved
                                                                                     : value);
}

bool object_is_shim(const struct object *object)
{
    return object->base == (uintptr_t)__ehdr_start;
}

bool address_in_shim(const void *address)
{
    return (uintptr_t)address >= (uintptr_t)__ehdr_start && (uintptr_t)address < (uintptr_t)__etext;
}

const char *shim_path(void)
{
    return own_path;
}
