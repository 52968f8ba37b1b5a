/* A sum for each key, in bounded memory. A zeroed struct is ready.
 *
 * When there are too many keys, light ones are merged: one of a group, drawn by weight, takes the
 * weight of all. So the total stays exact, as do the heavy keys, and the sum of any set of keys is
 * an unbiased estimate. The same additions always give the same result. */
#ifndef BASE_WEIGHTS_H
#define BASE_WEIGHTS_H

#include "base/map.h"

struct weights {
    struct map by_key; /* int64_t */
    int64_t total;
    uint64_t random;
};

/* Ignores a weight that is not above zero. Keeps at most four times `limit` keys. */
void weights_add(struct weights *weights, struct text key, int64_t weight, size_t limit);
void weights_join(struct weights *weights, const struct weights *more, size_t limit);

/* Leaves about `limit` keys. */
void weights_thin(struct weights *weights, size_t limit);

/* The largest weight, whose key map_key gives; or NULL. */
const int64_t *weights_heaviest(const struct weights *weights);
void weights_free(struct weights *weights);

#define weights_each(weight, weights) map_each (const int64_t, weight, &(weights)->by_key)

#endif
