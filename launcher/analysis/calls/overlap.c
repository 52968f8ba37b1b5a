/* A sorted list of disjoint spans, searched from its end. */
#include "analysis/calls/overlap.h"

#define SPANS_MAX 2048

struct span {
    int64_t start;
    int64_t end;
    int64_t covered; /* less than its length if it has gaps */
};

static void merge_older_half(struct overlap *overlap)
{
    struct span *spans = BUFFER_ITEMS(&overlap->spans, struct span);
    for (size_t i = 0; i < SPANS_MAX / 4; i++) {
        const struct span *pair = &spans[2 * i];
        spans[i] = (struct span){pair[0].start, pair[1].end, pair[0].covered + pair[1].covered};
    }
    overlap->spans.size -= SPANS_MAX / 4 * sizeof *spans;
    memmove(spans + SPANS_MAX / 4, spans + SPANS_MAX / 2,
            overlap->spans.size - SPANS_MAX / 4 * sizeof *spans);
}

/* Splits a span that has gaps. Otherwise an interval without gaps would merge into it, and the
 * fact that it has none would be lost. */
static void split_at(struct overlap *overlap, int64_t at_ns)
{
    buffer_reserve(&overlap->spans, sizeof(struct span));
    struct span *spans = BUFFER_ITEMS(&overlap->spans, struct span);
    size_t count = BUFFER_COUNT(&overlap->spans, struct span);
    size_t after = count;
    while (after && spans[after - 1].start >= at_ns)
        after--;
    struct span old = after ? spans[after - 1] : (struct span){0};
    if (old.end <= at_ns || old.covered == old.end - old.start)
        return;
    double share = ratio(at_ns - old.start, old.end - old.start);
    int64_t early = min64(round64(share * (double)old.covered), old.covered);
    memmove(spans + after + 1, spans + after, (count - after) * sizeof old);
    spans[after - 1] = (struct span){old.start, at_ns, early};
    spans[after] = (struct span){at_ns, old.end, old.covered - early};
    overlap->spans.size += sizeof old;
}

void overlap_add(struct overlap *overlap, int64_t start_ns, int64_t end_ns, int64_t covered_ns)
{
    bool has_no_gaps = covered_ns == end_ns - start_ns;
    if (!covered_ns)
        return;
    struct span added = {start_ns, end_ns, covered_ns};
    if (has_no_gaps) {
        split_at(overlap, start_ns);
        split_at(overlap, end_ns);
    }
    struct span *spans = BUFFER_ITEMS(&overlap->spans, struct span);
    size_t count = BUFFER_COUNT(&overlap->spans, struct span);
    /* spans[first] to spans[after - 1] are those that it touches, and that it replaces. */
    size_t after = count;
    while (after && spans[after - 1].start >= end_ns)
        after--;
    size_t first = after;
    for (; first && spans[first - 1].end > start_ns; first--) {
        struct span old = spans[first - 1];
        int64_t outside = max64(start_ns - old.start, 0) + max64(old.end - end_ns, 0);
        added.covered = sum64(added.covered, has_no_gaps ? outside : old.covered);
        added.start = min64(added.start, old.start);
        added.end = max64(added.end, old.end);
        overlap->covered_ns -= old.covered;
    }
    added.covered = min64(added.covered, added.end - added.start);
    overlap->covered_ns += added.covered;

    buffer_reserve(&overlap->spans, sizeof added);
    spans = BUFFER_ITEMS(&overlap->spans, struct span);
    memmove(spans + first + 1, spans + after, (count - after) * sizeof added);
    spans[first] = added;
    count = first + 1 + count - after;
    overlap->spans.size = count * sizeof added;
    if (count >= SPANS_MAX)
        merge_older_half(overlap);
}

void overlap_free(struct overlap *overlap)
{
    buffer_free(&overlap->spans);
}
