/* A hash map from bytes to structs, which keeps the order of insertion. The map owns its values,
 * and a value keeps its address until it is removed. A zeroed struct is an empty map. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include "base/core.h"

struct map_node;

struct map {
    struct map_node **buckets;
    size_t bucket_count;
    size_t count;
    struct map_node *first;
    struct map_node *last;
};

/* A variable's bytes as a key. A struct used so must have no padding. */
#define KEY_OF(variable) ((struct text){(const char *)&(variable), sizeof(variable)})

void *map_find(const struct map *map, struct text key);

/* Adds a zeroed value under a key that is not there yet. */
void *map_add(struct map *map, struct text key, size_t value_size);

/* Finds, or else adds while there are fewer than `limit` values. NULL past that. */
void *map_obtain(struct map *map, struct text key, size_t value_size, size_t limit);

void map_remove(struct map *map, void *value);
void map_free(struct map *map);

/* The key of a value. Its bytes are followed by a terminator. */
struct text map_key(const void *value);

void *map_first(const struct map *map);
void *map_next(const void *value);

/* The values in an array sorted by `compare`, which gets pointers to its elements. Free it. */
void **map_sorted(const struct map *map, int (*compare)(const void *, const void *));

/* Values may be added during the loop, but not removed. */
#define map_each(type, value, map) \
    for (type *value = map_first(map); value; value = map_next(value)) /* NOLINT */

#endif
