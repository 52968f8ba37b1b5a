/* The part of the wire contract that serves --time. The launcher works out how to patch a file's
 * functions, once for each file, and appends that plan to the page's file. The shim only applies
 * it. Addresses are the file's own. */
#ifndef COMMON_PLAN_H
#define COMMON_PLAN_H

#include <stddef.h>
#include <sys/stat.h>

#include "common/wire.h"

#define PLANS_OFFSET WIRE_MAPPED_BYTES /* in the page's file */
#define PLANS_BYTES (4 << 20)
#define PATCH_BYTES 5 /* a jump takes the place of this many at a function's start */
#define PATCH_CODE_MAX 48

struct patch {
    uint64_t address;
    uint64_t size;   /* of the function, and at least PATCH_BYTES */
    uint64_t digest; /* of those bytes */
    uint64_t names;  /* a bit for each name of --time that it matched */
    uint64_t family; /* the same for a function, its clones and its parts */
    bool is_part;
    /* Does what the replaced instructions did, and jumps to the rest. It is written as if it lay at
     * `address`. `distances` has a bit for each position where 32 bits depend on that. */
    uint64_t distances;
    uint8_t code[PATCH_CODE_MAX];
};

struct plan {
    uint64_t key;
    uint64_t code_start;
    uint64_t code_end;
    /* Code that a runtime's own compiler seems to have made, such as V8's built-in functions. */
    uint64_t generated_start;
    uint64_t generated_end;
    bool announces_load; /* it calls __gmon_start__ before any of its code runs */
    uint32_t count;
    struct patch patches[];
};

/* Why the shim could not apply a plan: the detail of WIRE_UNPATCHED. */
enum unpatched {
    UNPATCHED_UNREADABLE,
    UNPATCHED_NO_ANSWER,
    UNPATCHED_CHANGED,
    UNPATCHED_RUNNING,
    UNPATCHED_PROTECTED,
    UNPATCHED_NO_ROOM,
    UNPATCHED_SHADOW_STACK,
    UNPATCHED_NO_CLOCK,
    UNPATCHED_COUNT,
};

/* FNV-1a. */
static inline uint64_t plan_digest(const void *bytes, size_t size)
{
    uint64_t digest = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): words read as bytes
        digest = (digest ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return digest;
}

/* The address of the dynamic section ties the file to what is loaded. */
static inline uint64_t plan_key(const struct stat *file, uint64_t dynamic)
{
    uint64_t parts[] = {file->st_dev,
                        file->st_ino,
                        (uint64_t)file->st_size,
                        (uint64_t)file->st_mtim.tv_sec,
                        (uint64_t)file->st_mtim.tv_nsec,
                        dynamic};
    return plan_digest(parts, sizeof parts);
}

#endif
