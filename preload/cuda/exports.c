/* The timed functions as symbols, for programs that link to them.
 *
 * CUDA's are exported only under non-default symbol versions. The loader binds references to
 * those, but dlsym never finds them, so a program that probes for CUDA gets its usual answer. The
 * first version in exports.map also catches references that carry none, such as the driver's; the
 * others tell which major version of the runtime the caller was linked to. A runtime of a version
 * not listed is still seen where it calls the driver. */
#include <stdatomic.h>

#include "preload/core/libc.h"
#include "preload/core/objects.h"
#include "preload/core/shim.h"
#include "preload/core/symbols.h"
#include "preload/cuda/lookup.h"
#include "preload/cuda/wrappers.h"

#define CUDA_ERROR_NO_DEVICE 100 /* in both the runtime and the driver */
#define FOREVER UINT64_MAX

struct export
{
    hook_fn *_Atomic real;
    _Atomic uint64_t generation; /* of the loaded objects for which `real` holds */
};

static hook_fn *resolve(struct export *export, const char *symbol, const char *version,
                        const void *caller)
{
    uint64_t known = export->generation;
    if (known == FOREVER)
        return export->real;
    uint64_t generation = objects_generation();
    if (known == generation)
        return export->real;

    struct definition found = symbols_next(symbol, version);
    if (found.count > 1) {
        /* Plug-ins have each brought a copy, and only the caller can tell which is meant. */
        void *own = lookup_for_caller(caller, symbol);
        return (hook_fn *)(own ? own : found.address);
    }
    export->real = (hook_fn *)found.address;
    export->generation = found.permanent ? FOREVER : generation;
    return (hook_fn *)found.address;
}

static int call_export(struct export *export, const char *symbol, const char *version, int id,
                       const uintptr_t *arguments)
{
    hook_fn *real = resolve(export, symbol, version, (const void *)arguments[CALLER_PC]);
    return real ? wrappers_invoke(id, real, arguments) : CUDA_ERROR_NO_DEVICE;
}

/* `form` is HOOK or ALL_HOOK. Only the driver has functions that need the second. */
#define VERSIONED(symbol, id, form, tag, node, version)                           \
    EXPORT int hidden_##symbol##_##tag(form##_PARAMETERS);                        \
    int hidden_##symbol##_##tag(form##_PARAMETERS)                                \
    {                                                                             \
        static struct export export;                                              \
        return call_export(&export, #symbol, version, id, form##_ARGUMENT_ARRAY); \
    }                                                                             \
    __asm__(".symver hidden_" #symbol "_" #tag ", " #symbol "@" node);

#define EXPORT_DRIVER(symbol, id) VERSIONED(symbol, id, ALL_HOOK, any, "BENCHLINE", NULL)

#define EXPORT_RUNTIME(symbol, id)                                             \
    VERSIONED(symbol, id, HOOK, any, "BENCHLINE", NULL)                        \
    VERSIONED(symbol, id, HOOK, v11, "libcudart.so.11.0", "libcudart.so.11.0") \
    VERSIONED(symbol, id, HOOK, v12, "libcudart.so.12", "libcudart.so.12")     \
    VERSIONED(symbol, id, HOOK, v13, "libcudart.so.13", "libcudart.so.13")

#define EXPORT_CUPTI(symbol, id)                                         \
    VERSIONED(symbol, id, HOOK, any, "BENCHLINE", NULL)                  \
    VERSIONED(symbol, id, HOOK, v12, "libcupti.so.12", "libcupti.so.12") \
    VERSIONED(symbol, id, HOOK, v13, "libcupti.so.13", "libcupti.so.13")

/* A function that this libc lacks (musl has no malloc_trim) can only have been found by a weak
 * reference, and then does nothing. */
#define EXPORT_LIBC(symbol, id)                                                           \
    EXPORT int libc_##symbol(HOOK_PARAMETERS) __asm__(#symbol);                           \
    int libc_##symbol(HOOK_PARAMETERS)                                                    \
    {                                                                                     \
        hook_fn *real = (hook_fn *)libc_next(LIBC_##symbol);                              \
        return libc_has(LIBC_##symbol) ? calls_invoke(id, real, HOOK_ARGUMENT_ARRAY) : 0; \
    }

#define EXPORT_HOOK(symbol, name, library, ...) EXPORT_##library(symbol, HOOK_##symbol)
HOOK_TABLE(EXPORT_HOOK)
EXPORT_DRIVER(cuGetProcAddress, LOOKUP_4_ARGUMENTS)
EXPORT_DRIVER(cuGetProcAddress_v2, LOOKUP_5_ARGUMENTS)
