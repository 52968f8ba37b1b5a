/* Attributes calls to stacks. At the end, when the source lines are known, it groups the stacks by
 * site. */
#include "analysis/calls/sites.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/utf8.h"

#define FRAMES_MAX 200000
#define STACKS_MAX 20000
#define OVERLAPS_MAX 500 /* later stacks have the plain sum of their calls */
#define TEXT_MAX 300

// clang-format off
/* How their names begin. */
static const char *const SYSTEM_MODULES[] = {
    "libc.so", "libc-", "libpthread", "ld-linux", "libstdc++", "libcuda", "libffi", "libpython",
    "_ctypes.", "_cffi_backend.", NULL,
};
static const char *const SYSTEM_FUNCTIONS[] = {
    "__libc_", "__cudart", "libcudart_static_", "std::", "core::", "alloc::", "__gnu_cxx::",
    "<std::", "<core::", "<alloc::", "hashbrown::", "<hashbrown::", "__rust", "__rdl_", NULL,
};
static const char *const PACKAGE_ROOTS[] = {
    "/usr/lib", "/lib/", "/lib64/", "/usr/include/", "/usr/local/cuda", "/rustc/", "<frozen ",
    "<__array_function__ ", "/rust/deps/", NULL,
};
/* Anywhere in the path. */
static const char *const PACKAGE_FOLDERS[] = {
    "/site-packages/", "/dist-packages/", "/lib/python3", "/.cargo/registry/", "/include/c++/",
    "/include/cuda", "/include/thrust/", NULL,
};
// clang-format on

static bool begins_with_any(const char *text, const char *const *starts)
{
    while (text && *starts && strncmp(text, *starts, strlen(*starts)) != 0)
        starts++;
    return text && *starts;
}

static bool is_installed(const char *path)
{
    for (const char *const *folder = PACKAGE_FOLDERS; path && *folder; folder++)
        if (strstr(path, *folder))
            return true;
    return begins_with_any(path, PACKAGE_ROOTS);
}

/* An entry point of static cudart, which comes with no lines. */
static bool is_cuda_entry(const struct stack_frame *frame)
{
    return !frame->file && frame->function && !strncmp(frame->function, "cuda", strlen("cuda")) &&
           isupper((unsigned char)frame->function[strlen("cuda")]);
}

/* It is linked into the program, but belongs to libc. */
static bool is_program_entry(const struct stack_frame *frame)
{
    return frame->module && frame->function && !strcmp(frame->function, "_start");
}

static enum frame_owner owner_of(const struct stack_frame *frame)
{
    if (is_program_entry(frame) || is_cuda_entry(frame) ||
        begins_with_any(frame->function, SYSTEM_FUNCTIONS) ||
        (frame->module && begins_with_any(basename(frame->module), SYSTEM_MODULES)))
        return OWNER_SYSTEM;
    return is_installed(frame->file) || is_installed(frame->module) ? OWNER_PACKAGE : OWNER_USER;
}

static char *copy_if_known(struct text text)
{
    return text.size ? text_copy(utf8_cut(text, TEXT_MAX)) : NULL;
}

static void free_texts(struct stack_frame *frame)
{
    free(frame->function);
    free(frame->file);
    free(frame->module);
}

void sites_frame(struct sites *sites, const struct frame_event *given)
{
    struct stack_frame *frame = given->id == ABSENT ? NULL
                                                    : map_obtain(&sites->frames, KEY_OF(given->id),
                                                                 sizeof *frame, FRAMES_MAX);
    if (!frame)
        return;
    free_texts(frame);
    *frame = (struct stack_frame){given->caller,
                                  given->line,
                                  given->offset,
                                  given->start,
                                  copy_if_known(given->function),
                                  copy_if_known(given->file),
                                  copy_if_known(given->module),
                                  .owner = OWNER_USER};
    frame->owner = owner_of(frame);
}

struct site *sites_call(struct sites *sites, const struct call *call)
{
    int64_t key[] = {call->record->stack, (intptr_t)call->op};
    struct site *site = key[0] == ABSENT
                            ? NULL
                            : map_obtain(&sites->by_stack, KEY_OF(key), sizeof *site, STACKS_MAX);
    if (!site)
        return NULL;
    site->op = call->op;
    site->stack = key[0];
    call_totals_add(&site->totals, call);
    int64_t covered_ns = site->time.covered_ns;
    bool is_followed = covered_ns || sites->by_stack.count <= OVERLAPS_MAX;
    if (is_followed)
        overlap_add(&site->time, call->start_ns, call->end_ns, call->wall_ns);
    site->wall_ns =
        sum64(site->wall_ns, is_followed ? site->time.covered_ns - covered_ns : call->wall_ns);
    return site;
}

const struct stack_frame *sites_find(const struct sites *sites, int64_t id)
{
    return map_find(&sites->frames, KEY_OF(id));
}

/* All that lies inside cudart is CUDA's, whatever its name. */
bool frame_is_better_site(const struct stack_frame *frame, const struct stack_frame *inner)
{
    return frame->owner < inner->owner || is_cuda_entry(frame);
}

const struct stack_frame *sites_choose(const struct sites *sites, int64_t stack)
{
    const struct stack_frame *chosen = NULL;
    int depth;
    stack_each (frame, depth, sites, stack) {
        if (!chosen || frame_is_better_site(frame, chosen))
            chosen = frame;
    }
    return chosen;
}

void frame_put(struct buffer *out, const struct stack_frame *frame, bool whole_paths)
{
    const char *path = frame->file ? frame->file : frame->module;
    if (frame->function || !path)
        buffer_printf(out, "%s%s", frame->function ? frame->function : "?", path ? " " : "");
    if (path)
        buffer_puts(out, whole_paths ? path : basename(path));
    if (frame->file && frame->line != ABSENT)
        buffer_printf(out, ":%" PRId64, frame->line);
    else if (!frame->file && path && frame->offset != ABSENT)
        buffer_printf(out, "+0x%" PRIx64, (uint64_t)frame->offset);
}

void frame_show(struct buffer *out, const struct stack_frame *frame, bool whole_paths, size_t width)
{
    struct buffer name = {0};
    frame_put(&name, frame, whole_paths);
    utf8_show_short(out, buffer_text(&name), width);
    buffer_free(&name);
}

void sites_put_stack(struct buffer *out, const struct sites *sites, int64_t stack)
{
    int depth;
    stack_each (frame, depth, sites, stack) {
        buffer_puts(out, depth ? " < " : "");
        frame_put(out, frame, false);
    }
}

static void add_stack(struct site *site, const struct site *stack, const struct stack_frame *frame)
{
    if (!site->op || stack->totals.total_ns > site->stack_ns) {
        site->op = stack->op;
        site->stack = stack->stack;
        site->stack_ns = stack->totals.total_ns;
        site->frame = frame;
    }
    if (stack->payoffs.unpaid.cost_ns > site->unpaid_ns) {
        site->unpaid_stack = stack->stack;
        site->unpaid_ns = stack->payoffs.unpaid.cost_ns;
    }
    call_totals_join(&site->totals, &stack->totals);
    site->wall_ns = sum64(site->wall_ns, stack->wall_ns);
    payoff_join(&site->payoffs.all, &stack->payoffs.all);
    payoff_join(&site->payoffs.unpaid, &stack->payoffs.unpaid);
}

static int by_time(const void *first, const void *second)
{
    const struct site *a = first;
    const struct site *b = second;
    int order = ORDER_OF(b->totals.total_ns, a->totals.total_ns);
    return order ? order : ORDER_OF(a->stack, b->stack);
}

void sites_finish(struct sites *sites)
{
    struct map by_site = {0};
    struct buffer key = {0};
    map_each (const struct site, stack, &sites->by_stack) {
        const struct stack_frame *frame = sites_choose(sites, stack->stack);
        if (!frame)
            continue;
        key.size = 0;
        buffer_printf(&key, "%s ", stack->op->name);
        frame_put(&key, frame, true);
        add_stack(map_obtain(&by_site, buffer_text(&key), sizeof *stack, SIZE_MAX), stack, frame);
    }
    map_each (const struct site, site, &by_site)
        buffer_append(&sites->sorted, site, sizeof *site);
    if (by_site.count)
        qsort(sites->sorted.data, by_site.count, sizeof(struct site), by_time);
    map_free(&by_site);
    buffer_free(&key);
}

void sites_free(struct sites *sites)
{
    map_each (struct stack_frame, frame, &sites->frames)
        free_texts(frame);
    map_free(&sites->frames);
    map_each (struct site, stack, &sites->by_stack)
        overlap_free(&stack->time);
    map_free(&sites->by_stack);
    buffer_free(&sites->sorted);
}
