/* Threshold sampling. */
#include "base/weights.h"

#define SLACK 4
#define THRESHOLD_ROUNDS 8

void weights_add(struct weights *weights, struct text key, int64_t weight, size_t limit)
{
    if (weight <= 0)
        return;
    int64_t *sum = map_obtain(&weights->by_key, key, sizeof *sum, SIZE_MAX);
    *sum = sum64(*sum, weight);
    weights->total = sum64(weights->total, weight);
    if (weights->by_key.count / SLACK >= limit)
        weights_thin(weights, limit);
}

void weights_join(struct weights *weights, const struct weights *more, size_t limit)
{
    weights_each(weight, more) weights_add(weights, map_key(weight), *weight, limit);
}

/* The weight at which the light keys fill the room that the heavy ones leave. */
static int64_t find_threshold(const struct weights *weights, size_t limit)
{
    int64_t threshold = INT64_MAX;
    for (int round = 0; round < THRESHOLD_ROUNDS; round++) {
        int64_t light = 0;
        int64_t room = (int64_t)limit;
        weights_each(weight, weights)
        {
            light = sum64(light, *weight < threshold ? *weight : 0);
            room -= *weight >= threshold;
        }
        if (room <= 0)
            break;
        threshold = light / room;
    }
    return threshold;
}

/* From 0 up to `end`, by Knuth's linear congruential generator. */
static int64_t draw(struct weights *weights, int64_t end)
{
    weights->random = weights->random * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((double)(weights->random >> 32) / (1ULL << 32) * (double)end);
}

void weights_thin(struct weights *weights, size_t limit)
{
    if (weights->by_key.count <= limit)
        return;
    int64_t threshold = find_threshold(weights, limit);
    int64_t *group = NULL; /* the key that stands for the light ones so far */
    for (int64_t *weight = map_first(&weights->by_key), *next; weight; weight = next) {
        next = map_next(weight);
        if (*weight >= threshold)
            continue;
        if (group) {
            int64_t sum = sum64(*group, *weight);
            bool takes_over = draw(weights, sum) < *weight;
            map_remove(&weights->by_key, takes_over ? group : weight);
            weight = takes_over ? weight : group;
            *weight = sum;
        }
        group = *weight < threshold ? weight : NULL;
    }
}

const int64_t *weights_heaviest(const struct weights *weights)
{
    const int64_t *heaviest = NULL;
    weights_each(weight, weights) if (!heaviest || *weight > *heaviest) heaviest = weight;
    return heaviest;
}

void weights_free(struct weights *weights)
{
    map_free(&weights->by_key);
    weights->total = 0;
}
