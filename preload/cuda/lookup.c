/* The hook on dlsym: hands out wrappers for the timed functions, and stays out of every other
 * lookup. */
#include "preload/cuda/lookup.h"

#include <dlfcn.h>

#include "preload/core/libc.h"
#include "preload/core/objects.h"
#include "preload/core/shim.h"
#include "preload/cuda/wrappers.h"
#include "preload/timing/timing.h"

typedef void *dlsym_fn(void *handle, const char *name);

/* glibc takes the scope of RTLD_NEXT and RTLD_DEFAULT from the return address, so the real dlsym
 * must be reached by a jump. lookup_route returns the place to jump to. */
#if defined(__x86_64__)
#define DLSYM_BODY                           \
    "endbr64\n"                              \
    "push %rdi\n .cfi_adjust_cfa_offset 8\n" \
    "push %rsi\n .cfi_adjust_cfa_offset 8\n" \
    "mov 16(%rsp), %rdx\n"                   \
    "push %rdx\n .cfi_adjust_cfa_offset 8\n" \
    "call lookup_route\n"                    \
    "pop %rdx\n .cfi_adjust_cfa_offset -8\n" \
    "pop %rsi\n .cfi_adjust_cfa_offset -8\n" \
    "pop %rdi\n .cfi_adjust_cfa_offset -8\n" \
    "jmp *%rax\n"
#elif defined(__aarch64__)
#define DLSYM_BODY                                           \
    "hint 34\n" /* bti c */                                  \
    "stp x29, x30, [sp, -32]!\n .cfi_adjust_cfa_offset 32\n" \
    ".cfi_offset 29, -32\n .cfi_offset 30, -24\n"            \
    "stp x0, x1, [sp, 16]\n"                                 \
    "mov x2, x30\n"                                          \
    "bl lookup_route\n"                                      \
    "mov x16, x0\n"                                          \
    "ldp x0, x1, [sp, 16]\n"                                 \
    "ldp x29, x30, [sp], 32\n .cfi_adjust_cfa_offset -32\n"  \
    ".cfi_restore 29\n .cfi_restore 30\n"                    \
    "br x16\n"
#else
#error "benchline supports x86-64 and AArch64"
#endif

__asm__(".pushsection .text\n .p2align 4\n .globl dlsym\n .type dlsym, %function\n"
        "dlsym:\n .cfi_startproc\n" DLSYM_BODY ".cfi_endproc\n"
        ".size dlsym, . - dlsym\n .popsection\n");

static PER_THREAD void *prepared_answer;

/* Not a tail call, so that RTLD_NEXT means "after the shim". */
static void *look_up(void *handle, const char *name)
{
    void *volatile address = NEXT(dlsym)(handle, name);
    return address;
}

static void *look_up_locally(const void *caller, const char *name)
{
    Dl_info object;
    void *handle = NEXT(dladdr)(caller, &object)
                       ? NEXT(dlopen)(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                       : NULL;
    if (!handle)
        return NULL;
    void *address = look_up(handle, name);
    NEXT(dlclose)(handle);
    return address_in_shim(address) ? NULL : address;
}

void *lookup_for_caller(const void *caller, const char *name)
{
    void *address = look_up(RTLD_NEXT, name);
    if (!address)
        address = look_up_locally(caller, name);
    NEXT(dlerror)();
    return address;
}

static void *give_prepared_answer(void *handle, const char *name)
{
    (void)handle;
    (void)name;
    return prepared_answer;
}

__attribute__((used)) dlsym_fn *lookup_route(void *handle, const char *name, const void *caller);

dlsym_fn *lookup_route(void *handle, const char *name, const void *caller)
{
    if (handle != RTLD_NEXT)
        timing_catch_up();
    /* RTLD_NEXT is one interposer looking for the next: the call has passed the shim already. */
    int id = handle == RTLD_NEXT || !name ? NOT_WRAPPED : wrappers_identify(name);
    if (id == NOT_WRAPPED)
        return NEXT(dlsym);

    void *address = look_up(handle, name);
    if (address_in_shim(address)) {
        /* The shim's export must not make a missing function seem to exist. */
        address = look_up(RTLD_NEXT, name);
    } else if (!address) {
        address = handle == RTLD_DEFAULT ? look_up_locally(caller, name) : NULL;
        if (!address)
            return NEXT(dlsym); /* fails again, with the caller's name in dlerror */
    }
    prepared_answer = wrappers_wrap(id, address);
    return give_prepared_answer;
}
