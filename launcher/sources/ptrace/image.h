/* What the tracer can do with one executable. Addresses are the file's own. */
#ifndef SOURCES_PTRACE_IMAGE_H
#define SOURCES_PTRACE_IMAGE_H

#include "base/core.h"
#include "common/hooks.h"
#include "common/wire.h"

struct image {
    bool is_static;
    enum wire_cover cover; /* for a static one */
    uint64_t entry;
    uint64_t glibc_stdout; /* 0 if not found, as below */
    uint64_t musl_stdout;
    uint64_t hooks[HOOK_COUNT];
};

void image_inspect(struct image *image, const char *path);

#endif
