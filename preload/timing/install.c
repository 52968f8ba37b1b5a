/* Applies a plan: gives each function a trampoline within a jump's reach, and then the jump. */
#if defined(__x86_64__)

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "common/sys.h"
#include "preload/core/self.h"
#include "preload/core/shim.h"
#include "preload/timing/state.h"

#define PAGE_BYTES 4096UL
#define REACH (1UL << 30) /* half a jump's, which leaves the other half to the object's size */
#define FIRST_STEP (1UL << 20)
#define JMP 0xe9

struct __attribute__((packed)) jump {
    uint8_t opcode;
    int32_t distance;
};

struct __attribute__((packed, aligned(16))) trampoline {
    uint8_t push;
    uint32_t number;
    uint8_t jump[6];
    uintptr_t entry;
    uint8_t body[PATCH_CODE_MAX];
};

struct __attribute__((packed)) distance {
    int32_t value;
};

static struct jump jump_for(const struct function *function)
{
    uintptr_t trampoline = function->body - offsetof(struct trampoline, body);
    return (struct jump){JMP, (int32_t)(trampoline - function->address - PATCH_BYTES)};
}

bool install_is_in_place(const struct function *function)
{
    const struct jump *present = (const void *)function->address;
    return present->opcode == JMP && present->distance == jump_for(function).distance;
}

/* Below the object first, as the heap grows above an executable. */
static void *map_near(uintptr_t address, size_t size)
{
    for (int direction = -1; direction <= 1; direction += 2) {
        for (uintptr_t step = FIRST_STEP; step < REACH; step *= 2) {
            uintptr_t hint = (address + (direction < 0 ? -step : REACH - step)) & -PAGE_BYTES;
            void *memory = (void *)sys_call(SYS_mmap, hint, size, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            if (memory != MAP_FAILED && (uintptr_t)memory - address + REACH < 2 * REACH)
                return memory;
            if (memory != MAP_FAILED)
                sys_call(SYS_munmap, memory, size);
        }
    }
    return NULL;
}

/* False if something lies out of reach. */
static bool write_trampoline(struct trampoline *trampoline, size_t number,
                             const struct patch *patch, uintptr_t address)
{
    /* push $number; jmp *entry(%rip) */
    *trampoline =
        (struct trampoline){0x68, (uint32_t)number, {0xff, 0x25}, (uintptr_t)timing_entry, {0}};
    for (size_t i = 0; i < PATCH_CODE_MAX; i++)
        trampoline->body[i] = patch->code[i];
    int64_t moved_by = (int64_t)((uintptr_t)trampoline->body - address);
    bool fits = moved_by > INT32_MIN + (int64_t)sizeof *trampoline && moved_by < INT32_MAX;
    for (size_t i = 0; i + sizeof(struct distance) <= PATCH_CODE_MAX; i++) {
        struct distance *distance = (void *)&trampoline->body[i];
        if (patch->distances >> i & 1) {
            int64_t value = distance->value - moved_by;
            distance->value = (int32_t)value;
            fits &= distance->value == value;
        }
    }
    return fits;
}

/* What the shim calls for its own ends, rather than to pass a call on. */
static bool serves_shim(uintptr_t address)
{
    const void *const used[] = {clock_gettime, getauxval, __errno_location, memchr,
                                access,        fileno,    ferror,           fflush,
                                setenv,        unsetenv,  flockfile,        funlockfile};
    for (size_t i = 0; i < COUNT_OF(used); i++)
        if (address == (uintptr_t)used[i])
            return true;
    return false;
}

static const struct function *add_functions(const struct plan *plan, uintptr_t base,
                                            enum unpatched *reason)
{
    size_t first = timing.function_count;
    size_t size = plan->count * sizeof(struct trampoline);
    struct trampoline *trampolines =
        first + plan->count <= FUNCTIONS_MAX ? map_near(base + plan->code_start, size) : NULL;
    bool fits = trampolines;
    for (size_t i = 0; fits && i < plan->count; i++) {
        uintptr_t address = base + plan->patches[i].address;
        fits = write_trampoline(&trampolines[i], first + i, &plan->patches[i], address);
        timing.functions[first + i] = (struct function){
            &plan->patches[i], address, (uintptr_t)trampolines[i].body, serves_shim(address)};
    }
    *reason = fits ? UNPATCHED_PROTECTED : UNPATCHED_NO_ROOM;
    if (fits && stubs_write() &&
        !sys_call(SYS_mprotect, trampolines, size, PROT_READ | PROT_EXEC)) {
        timing.function_count = first + plan->count;
        return &timing.functions[first];
    }
    if (trampolines)
        sys_call(SYS_munmap, trampolines, size);
    return NULL;
}

/* Those of an earlier load at the same address serve again. */
static const struct function *find_functions(const struct plan *plan, uintptr_t base)
{
    for (size_t i = 0; i < timing.function_count; i++)
        if (timing.functions[i].patch == plan->patches &&
            timing.functions[i].address == base + plan->patches[0].address)
            return &timing.functions[i];
    return NULL;
}

/* The pages stay executable meanwhile, as they may hold libc's system call. */
static bool write_jump(const struct function *function)
{
    uintptr_t start = function->address & -PAGE_BYTES;
    size_t size = function->address + PATCH_BYTES - start;
    if (sys_call(SYS_mprotect, start, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    *(struct jump *)function->address = jump_for(function);
    sys_call(SYS_mprotect, start, size, PROT_READ | PROT_EXEC);
    return true;
}

static bool is_as_planned(const struct plan *plan, uintptr_t base)
{
    for (const struct patch *patch = plan->patches; patch < plan->patches + plan->count; patch++)
        if (plan_digest((const void *)(base + patch->address), patch->size) != patch->digest)
            return false;
    return true;
}

const struct function *install_plan(const struct plan *plan, uintptr_t base, bool may_run,
                                    enum unpatched *reason)
{
    const struct function *functions = find_functions(plan, base);
    if (functions && install_is_in_place(functions))
        return functions;
    *reason = UNPATCHED_CHANGED;
    if (!is_as_planned(plan, base))
        return NULL;
    /* Another thread might be amid the instructions that are replaced. */
    *reason = UNPATCHED_RUNNING;
    if (may_run && self_field("/proc/self/status", "Threads:") != 1)
        return NULL;
    if (!functions && !(functions = add_functions(plan, base, reason)))
        return NULL;
    *reason = UNPATCHED_PROTECTED;
    for (size_t i = 0; i < plan->count; i++)
        if (!write_jump(&functions[i]))
            return NULL;
    return functions;
}

#endif
