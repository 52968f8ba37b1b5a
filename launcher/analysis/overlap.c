/* A stack of disjoint spans. */
#include "analysis/overlap.h"

#define SPANS_MAX 2048

struct span {
    int64_t start;
    int64_t end;
    int64_t covered; /* less than its length in a lump */
};

static void lump_older_half(struct overlap *overlap)
{
    struct span *spans = BUFFER_ITEMS(&overlap->spans, struct span);
    for (size_t i = 0; i < SPANS_MAX / 4; i++) {
        const struct span *pair = &spans[2 * i];
        spans[i] = (struct span){pair[0].start, pair[1].end, pair[0].covered + pair[1].covered};
    }
    memmove(spans + SPANS_MAX / 4, spans + SPANS_MAX / 2, SPANS_MAX / 2 * sizeof *spans);
    overlap->spans.size = SPANS_MAX * 3 / 4 * sizeof *spans;
}

void overlap_add(struct overlap *overlap, int64_t start_ns, int64_t end_ns)
{
    struct span *spans = BUFFER_ITEMS(&overlap->spans, struct span);
    size_t count = BUFFER_COUNT(&overlap->spans, struct span);
    struct span added = {start_ns, end_ns, end_ns - start_ns};
    /* An end slightly out of order is moved up to the latest, keeping the length. */
    if (count && end_ns < spans[count - 1].end) {
        added.end = spans[count - 1].end;
        added.start = added.end - added.covered;
    }
    for (; count && spans[count - 1].end > added.start; count--) {
        struct span old = spans[count - 1];
        overlap->covered_ns -= old.covered;
        if (old.start < added.start) {
            int64_t before = added.start - old.start;
            added.covered +=
                min64(round64(ratio(old.covered, old.end - old.start) * (double)before), before);
            added.start = old.start;
        }
    }
    overlap->spans.size = count * sizeof added;
    overlap->covered_ns += added.covered;
    buffer_append(&overlap->spans, &added, sizeof added);
    if (count + 1 == SPANS_MAX)
        lump_older_half(overlap);
}

void overlap_free(struct overlap *overlap)
{
    buffer_free(&overlap->spans);
}
