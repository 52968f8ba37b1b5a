/* Weights stay bounded, keep their total and their heavy keys, and favour no light key. */
#include "base/weights.h"

#include "tests/unit/check.h"

#define LIMIT 200
#define LIGHT_KEYS 50000

static void thinning_is_fair(void)
{
    struct weights weights = {0};
    int64_t total = 0;
    int64_t in_set = 0; /* the keys that are multiples of 5, which also weigh more */
    for (int64_t key = 1; key <= LIGHT_KEYS; key++) {
        int64_t weight = key % 5 ? 1 + below(3) : 1 + below(9);
        weights_add(&weights, KEY_OF(key), weight, LIMIT);
        weights_add(&weights, text_of("heavy"), 20, LIMIT);
        total += weight;
        in_set += key % 5 ? 0 : weight;
        CHECK(weights.by_key.count <= 4 * (size_t)LIMIT);
    }
    weights_thin(&weights, LIMIT);
    CHECK(weights.by_key.count <= LIMIT + 2 && weights.by_key.count > LIMIT / 2);
    CHECK_EQUAL(*weights_heaviest(&weights), 20 * LIGHT_KEYS);
    CHECK(text_is(map_key(weights_heaviest(&weights)), "heavy"));

    int64_t kept = 0;
    int64_t kept_in_set = 0;
    weights_each(weight, &weights)
    {
        int64_t key;
        if (map_key(weight).size != sizeof key)
            continue;
        memcpy(&key, map_key(weight).data, sizeof key);
        kept += *weight;
        kept_in_set += key % 5 ? 0 : *weight;
    }
    CHECK_EQUAL(kept, total);
    CHECK(magnitude(ratio(kept_in_set, total) - ratio(in_set, total)) < 0.14);
    weights_free(&weights);
}

int main(void)
{
    for_seeds(10, thinning_is_fair);
    return 0;
}
