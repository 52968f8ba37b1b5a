/* From stacks with weights to functions with weights. A weight is CPU time or bytes. The frames
 * must be final, since inlined functions become known only at the end of the run. */
#ifndef ANALYSIS_STACKS_WEIGHTED_STACKS_H
#define ANALYSIS_STACKS_WEIGHTED_STACKS_H

#include "analysis/calls/sites.h"
#include "base/weights.h"

#define LISTED_DEPTH_MAX 512

/* A stack's frames, inlined ones included, from the innermost out. */
struct frame_list {
    const struct stack_frame *frames[LISTED_DEPTH_MAX];
    size_t count;
    size_t site; /* the index of the user's first frame */
};

/* `ids` is a key of weights that timeline/weighted.h has read. */
void frame_list_resolve(struct frame_list *list, const struct sites *sites, struct text ids);

/* Appends what a frame's function is known by, in this build and in others: its name, with its
 * file in Python, or its module and address if it has no name. NULL stands for code in no file.
 * The result has no semicolon or control character. */
void function_put_name(struct buffer *out, const struct stack_frame *frame);

/* Appends those names from the outermost in, with semicolons between them. */
void frame_list_put_folded(struct buffer *out, const struct frame_list *list);

/* In a map, by its name. */
struct function_weight {
    const struct stack_frame *frame; /* its heaviest line; NULL for code in no file */
    int64_t self;                    /* of the stacks in which it is the innermost frame, */
    int64_t own;                     /* or the user's innermost, */
    int64_t total;                   /* or anywhere */
    double depth;                    /* its mean distance from the innermost frame */
    struct weights libraries;        /* the part of `own` that is not `self`, by what it called */
    struct weights lines;            /* `own`, by the address of the frame's struct */
    const void *counted_for;         /* the latest stack in `total`, which recursion would repeat */
};

void functions_weigh(struct map *functions, const struct sites *sites,
                     const struct weights *stacks);

/* The one with the most `own`, or NULL. */
const struct function_weight *functions_heaviest(const struct map *functions);
void functions_weights_free(struct map *functions);

#endif
