/* Covered time, against counting every instant. */
#include "analysis/calls/overlap.h"

#include "tests/unit/check.h"

#define INSTANTS 500

static void agrees_with_counting(void)
{
    bool covered[INSTANTS] = {0};
    int64_t expected = 0;
    struct overlap overlap = {0};
    int64_t longest = 1 + below(100);
    for (int i = 0; i < 60; i++) {
        int64_t start = below(INSTANTS);
        int64_t end = min64(start + below(longest), INSTANTS);
        for (int64_t t = start; t < end; t++) {
            expected += !covered[t];
            covered[t] = true;
        }
        overlap_add(&overlap, start, end, end - start);
        CHECK_EQUAL(overlap.covered_ns, expected);
    }
    overlap_free(&overlap);
}

static void stays_small_and_right_over_many_calls(void)
{
    struct overlap overlap = {0};
    for (int64_t i = 0; i < 100000; i++)
        overlap_add(&overlap, 100 * i, 100 * i + 25, 25);
    CHECK_EQUAL(overlap.covered_ns, 2500000);
    CHECK(overlap.spans.capacity < 256 * KIB);

    overlap_add(&overlap, 5000000, 10000000, 5000000); /* starts inside a lump */
    CHECK(llabs(overlap.covered_ns - 6250000) < 100);
    overlap_add(&overlap, 0, 10000000, 10000000);
    CHECK_EQUAL(overlap.covered_ns, 10000000);
    overlap_free(&overlap);
}

int main(void)
{
    for_seeds(1000, agrees_with_counting);
    stays_small_and_right_over_many_calls();
    return 0;
}
