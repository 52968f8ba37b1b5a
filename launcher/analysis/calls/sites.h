/* Who made the calls. A site is the first frame of a stack that is the user's own. A zeroed struct
 * is ready. */
#ifndef ANALYSIS_CALLS_SITES_H
#define ANALYSIS_CALLS_SITES_H

#include "analysis/calls/accounts.h"
#include "analysis/calls/payoff.h"

#define STACK_DEPTH_MAX 128

enum frame_owner { OWNER_USER, OWNER_PACKAGE, OWNER_SYSTEM };

/* A text that is not known is NULL. */
struct stack_frame {
    int64_t caller;
    int64_t line;
    int64_t offset;
    int64_t start; /* of its function, if that has no name */
    char *function;
    char *file;
    char *module;
    enum frame_owner owner;
    bool in_renamed_script; /* a main script that has another name on another side */
};

/* The calls of one op, from one stack or one site. */
struct site {
    const struct op *op;
    int64_t stack;    /* for a site, the stack that took most time */
    int64_t stack_ns; /* that time */
    struct call_totals totals;
    int64_t wall_ns;     /* the total, with the threads that overlap in one stack counted once */
    struct overlap time; /* of a stack */
    struct payoffs payoffs;
    int64_t unpaid_stack;            /* the stack that spent most on pins which did not pay off */
    int64_t unpaid_ns;               /* that time */
    const struct stack_frame *frame; /* of a site */
};

struct sites {
    struct map frames;    /* struct stack_frame, by id */
    struct map by_stack;  /* struct site */
    struct buffer sorted; /* struct site, the costliest first; after sites_finish */
};

void sites_frame(struct sites *sites, const struct frame_event *frame);
/* Returns the totals of the call's stack, whose address does not change, or NULL. */
struct site *sites_call(struct sites *sites, const struct call *call);

void sites_finish(struct sites *sites);
void sites_free(struct sites *sites);

/* NULL if there is none. A stack's id is that of its innermost frame. */
const struct stack_frame *sites_find(const struct sites *sites, int64_t id);

/* A loop over a stack's frames, from the innermost out. In a file, callers may form a cycle. */
#define stack_each(frame, depth, sites, stack)                                                   \
    for (const struct stack_frame *frame = ((depth) = 0, sites_find(sites, stack)); /* NOLINT */ \
         frame && (depth) < STACK_DEPTH_MAX; frame = sites_find(sites, frame->caller), (depth)++)

/* The stack's site, or NULL. Files and lines may be known only at the end of the run. */
const struct stack_frame *sites_choose(const struct sites *sites, int64_t stack);
bool frame_is_better_site(const struct stack_frame *frame, const struct stack_frame *inner);

/* "function file:line", or the module and offset for what is missing. Not safe to show. */
void frame_put(struct buffer *out, const struct stack_frame *frame, bool whole_paths);

/* The same, made safe to show and cut to `width` characters. */
void frame_show(struct buffer *out, const struct stack_frame *frame, bool whole_paths,
                size_t width);

/* As frame_put, for all frames, from the innermost out. */
void sites_put_stack(struct buffer *out, const struct sites *sites, int64_t stack);

#endif
