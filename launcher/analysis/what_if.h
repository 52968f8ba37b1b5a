/* --what-if: the changes that benchline can make to a program without rebuilding it. */
#ifndef ANALYSIS_WHAT_IF_H
#define ANALYSIS_WHAT_IF_H

#include "analysis/runs.h"

/* X(ID, name, what it adds to GLIBC_TUNABLES or NULL, what it does)
 *
 * The heaps of threads are unmapped whatever trim_threshold says, unless top_pad is as large as one
 * of them. Without that they also grow in steps too small for a huge page. There is no row for
 * pins: a copy from memory that is not pinned can read stale data. */
#define WHAT_IF_TABLE(X)                                                                 \
    X(NO_TRIM, "no-trim", NULL, "malloc_trim does nothing")                              \
    X(KEEP_HEAP, "keep-heap",                                                            \
      "glibc.malloc.trim_threshold=0xffffffffffff:glibc.malloc.mmap_max=0:"              \
      "glibc.malloc.top_pad=0x4000000",                                                  \
      "glibc does not give memory back by itself")                                       \
    X(HUGE_PAGES, "huge-pages", "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x4000000", \
      "malloc asks for huge pages")

#define WHAT_IF_ID(id, ...) WHAT_IF_##id,
enum what_if_id { WHAT_IF_TABLE(WHAT_IF_ID) WHAT_IF_COUNT };

struct what_if {
    const char *name;
    const char *tunables;
    const char *effect;
};

extern const struct what_if WHAT_IFS[WHAT_IF_COUNT];

/* The change that the run was made under, or NULL. */
const struct what_if *what_if_of(const struct analysis *run);

/* Appends a sentence that says so, with the tunables that would make the change for good. */
void what_if_describe(struct buffer *out, const struct what_if *what_if);

/* Appends a sentence on why the change in `changed` may have had no effect, if there is a reason.
 * `plain` are the runs without it. */
void what_if_doubt(struct buffer *out, const struct analysis *changed, struct runs plain);

/* Appends a space and the run's command, or a placeholder if that could not be pasted. */
void what_if_put_command(struct buffer *out, const struct analysis *run);

/* For a finding: appends " Check it: benchline --what-if NAME COMMAND", unless the run was itself
 * made under a change. */
void what_if_suggest(struct buffer *out, const struct analysis *run, enum what_if_id id);

#endif
