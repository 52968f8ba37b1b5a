/* The hooks on the malloc family, on anonymous mappings and on C++'s new and delete. Each passes
 * its call on to whatever the program would have reached without the shim. They work before the
 * constructor and inside dlsym, since finding that function allocates nothing. */
#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "common/sys.h"
#include "preload/core/objects.h"
#include "preload/core/symbols.h"
#include "preload/heap/heap.h"

/* No function here has more than three arguments, and passing more than it takes is harmless. */
typedef void *any_function(uintptr_t, uintptr_t, uintptr_t);

/* Sanitizers tell whose block it is by the return address, so their calls are only passed on. So is
 * a `new` that is not the allocator's own, since it will call malloc. */
static bool samples_malloc;
static bool samples_new;
static bool is_glibcs;

/* The frame of the hook that this thread is in, or 0. What the allocator calls from there is part
 * of the same allocation. If `new` throws, freeing the exception clears it. */
static PER_THREAD uintptr_t outer_frame;

static __attribute__((noinline)) void *find_next(const char *name, void *_Atomic *known)
{
    int saved_errno = errno;
    void *address = symbols_next(name, NULL).address;
    errno = saved_errno;
    *known = address;
    return address;
}

#define NEXT_NAMED(name)                       \
    ({                                         \
        static void *_Atomic known;            \
        void *next = known;                    \
        next ? next : find_next(name, &known); \
    })
#define REAL(name) ((__typeof__(&(name)))NEXT_NAMED(#name))

/* Whether this call is to be counted. If so, `leave` must follow. */
static inline bool enter(bool is_sampled)
{
    uintptr_t frame = (uintptr_t)__builtin_dwarf_cfa();
    if (!is_sampled || frame < outer_frame)
        return false;
    outer_frame = frame;
    return true;
}

static inline void *leave(void *block, size_t size, enum wire_block origin)
{
    if (block && (blocks_countdown -= (int64_t)size + BLOCK_OVERHEAD) < 0)
        blocks_consider(block, size, origin);
    outer_frame = 0;
    return block;
}

static inline bool may_be_sample(const void *block)
{
    return atomic_load_explicit(&blocks_marks[block_hash(block)], memory_order_relaxed);
}

struct hook {
    const char *name;
    const bool *is_sampled;
    void *_Atomic next;
};

static any_function *next_of(struct hook *hook)
{
    void *next = hook->next;
    return (any_function *)(next ? next : find_next(hook->name, &hook->next));
}

/* This and the next are the slow paths. They are kept apart, so that a hook needs no frame. */
static __attribute__((noinline)) void *allocate(uintptr_t a, uintptr_t b, uintptr_t c,
                                                struct hook *hook, size_t size)
{
    any_function *real = next_of(hook);
    return enter(*hook->is_sampled) ? leave(real(a, b, c), size, WIRE_FROM_MALLOC) : real(a, b, c);
}

static __attribute__((noinline)) void *deallocate(uintptr_t a, uintptr_t b, uintptr_t c,
                                                  struct hook *hook)
{
    bool is_sample = may_be_sample((void *)a) && blocks_free((void *)a);
    next_of(hook)(a, b, c);
    if (is_sample)
        totals_update();
    return NULL;
}

/* Counts a block that will be no sample. Only glibc is known to call no hook from within. */
static inline bool passes(size_t size)
{
    if (!is_glibcs || size + BLOCK_OVERHEAD > (size_t)blocks_countdown)
        return false;
    blocks_countdown -= (int64_t)(size + BLOCK_OVERHEAD);
    return true;
}

#define ALLOCATOR(name, symbol, sampled, size)                        \
    EXPORT any_function name __asm__(symbol);                         \
    void *name(uintptr_t a, uintptr_t b, uintptr_t c)                 \
    {                                                                 \
        static struct hook hook = {symbol, .is_sampled = &(sampled)}; \
        void *next = hook.next;                                       \
        if (next && (!(sampled) || passes(size)))                     \
            return ((any_function *)next)(a, b, c);                   \
        return allocate(a, b, c, &hook, size);                        \
    }

#define DEALLOCATOR(function, symbol)                     \
    EXPORT any_function function __asm__(symbol);         \
    void *function(uintptr_t a, uintptr_t b, uintptr_t c) \
    {                                                     \
        static struct hook hook = {.name = (symbol)};     \
        void *next = hook.next;                           \
        outer_frame = 0;                                  \
        if (next && !may_be_sample((void *)a))            \
            return ((any_function *)next)(a, b, c);       \
        return deallocate(a, b, c, &hook);                \
    }

ALLOCATOR(hook_malloc, "malloc", samples_malloc, a)
ALLOCATOR(hook_calloc, "calloc", samples_malloc, (a * b))
ALLOCATOR(hook_valloc, "valloc", samples_malloc, a)
ALLOCATOR(hook_memalign, "memalign", samples_malloc, b)
ALLOCATOR(hook_aligned_alloc, "aligned_alloc", samples_malloc, b)
DEALLOCATOR(hook_free, "free")

/* The operators by their mangled names, each for an object and for an array. */
#define NEW(rest)                                       \
    ALLOCATOR(new_##rest, "_Znw" #rest, samples_new, a) \
    ALLOCATOR(new_array_##rest, "_Zna" #rest, samples_new, a)
#define DELETE(rest) \
    DEALLOCATOR(delete_##rest, "_Zdl" #rest) DEALLOCATOR(delete_array_##rest, "_Zda" #rest)

NEW(m)
NEW(mRKSt9nothrow_t)
NEW(mSt11align_val_t)
NEW(mSt11align_val_tRKSt9nothrow_t)
DELETE(Pv)
DELETE(Pvm)
DELETE(PvRKSt9nothrow_t)
DELETE(PvSt11align_val_t)
DELETE(PvmSt11align_val_t)
DELETE(PvSt11align_val_tRKSt9nothrow_t)

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    if (!enter(samples_malloc))
        return REAL(posix_memalign)(block, alignment, size);
    int error = REAL(posix_memalign)(block, alignment, size);
    leave(error ? NULL : *block, size, WIRE_FROM_MALLOC);
    return error;
}

/* A large block that grows a little at a time keeps its sample while it stays in place. */
EXPORT void *realloc(void *old, size_t size)
{
    bool fits = may_be_sample(old) && blocks_still_fits(old, size);
    bool is_freed = may_be_sample(old) && !fits && blocks_free(old);
    if (!enter(samples_malloc))
        return REAL(realloc)(old, size);
    void *block = REAL(realloc)(old, size);
    if (fits && block && block != old)
        blocks_moved(old);
    leave(fits && block == old ? NULL : block, size, WIRE_FROM_MALLOC);
    if (is_freed)
        totals_update();
    return block;
}

EXPORT void *mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (flags & MAP_FIXED)
        blocks_unmap(at, size);
    if (!enter(samples_malloc && flags & MAP_ANONYMOUS && !(flags & MAP_HUGETLB)))
        return REAL(mmap)(at, size, protection, flags, fd, offset);
    void *start = REAL(mmap)(at, size, protection, flags, fd, offset);
    leave(start == MAP_FAILED ? NULL : start, size, WIRE_FROM_MMAP);
    return start;
}

EXPORT void *mmap64(void *at, size_t size, int protection, int flags, int fd, off_t offset)
    __attribute__((alias("mmap")));

EXPORT int munmap(void *start, size_t size)
{
    blocks_unmap(start, size);
    return REAL(munmap)(start, size);
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *at = va_arg(rest, void *);
    va_end(rest);
    blocks_unmap(old, old_size);
    if (flags & MREMAP_FIXED)
        blocks_unmap(at, size);
    if (!enter(samples_malloc))
        return REAL(mremap)(old, old_size, size, flags, at);
    void *start = REAL(mremap)(old, old_size, size, flags, at);
    leave(start == MAP_FAILED ? NULL : start, size, WIRE_FROM_MREMAP);
    return start;
}

/* Where no library of the program has an operator, each plug-in would use its own or its runtime's,
 * and the hook could not tell which. So the hook leaves the shim's symbol table: the loaders pass
 * over a symbol without a value. */
static int hide_unused_hooks(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    struct object shim = object_from(info);
    if (!object_is_shim(&shim))
        return 0;
    const ElfW(Phdr) *first = info->dlpi_phdr; /* the segment that has the table */
    while (first->p_type != PT_LOAD)
        first++;
    int protection = PROT_READ | (first->p_flags & PF_X ? PROT_EXEC : 0);
    if (sys_call(SYS_mprotect, shim.base, first->p_memsz, protection | PROT_WRITE) != 0)
        return 1;
    ElfW(Sym) *symbol = (ElfW(Sym) *)object_table(&shim, DT_SYMTAB);
    const char *names = object_table(&shim, DT_STRTAB);
    const uint32_t *hash = object_table(&shim, DT_HASH);
    for (const ElfW(Sym) *end = symbol + hash[1]; symbol < end; symbol++) {
        const char *name = names + symbol->st_name;
        if ((string_after(name, "_Zn") || string_after(name, "_Zd")) &&
            !symbols_at_start(name).address)
            symbol->st_value = 0;
    }
    sys_call(SYS_mprotect, shim.base, first->p_memsz, protection);
    return 1;
}

const char *hooks_start(bool malloc_is_glibcs)
{
    dl_iterate_phdr(hide_unused_hooks, NULL);
    struct definition allocator = symbols_at_start("malloc");
    if (symbols_at_start("__sanitizer_get_allocated_size").address)
        return "it runs under a sanitizer";
    if (allocator.address != NEXT_NAMED("malloc"))
        return "its executable has a malloc of its own";
    struct definition sizer = symbols_at_start("malloc_usable_size");
    blocks_start(sizer.object == allocator.object ? (size_t(*)(void *))sizer.address : NULL,
                 malloc_is_glibcs ? sizeof(size_t) : 0);
    samples_new = symbols_at_start("_Znwm").object == allocator.object;
    is_glibcs = malloc_is_glibcs;
    samples_malloc = true;
    return NULL;
}
