/* Chained hashing. A node, its value and its key are one allocation. */
#include "base/map.h"

#include <stdlib.h>

struct map_node {
    struct map_node *chain;
    struct map_node *previous;
    struct map_node *next;
    uint64_t hash;
    struct text key;
    max_align_t value[];
};

static struct map_node *node_of(const void *value)
{
    return (struct map_node *)(void *)((char *)value - offsetof(struct map_node, value));
}

static uint64_t hash_of(struct text key)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t hash = key.size;
    size_t i = 0;
    for (uint64_t word; i + sizeof word <= key.size; i += sizeof word) {
        memcpy(&word, key.data + i, sizeof word);
        hash = (hash ^ word ^ hash >> 29) * odd;
    }
    for (; i < key.size; i++)
        hash = (hash ^ (unsigned char)key.data[i]) * odd;
    return (hash ^ hash >> 32) * odd >> 32;
}

static struct map_node **bucket_of(const struct map *map, uint64_t hash)
{
    return &map->buckets[hash & (map->bucket_count - 1)];
}

static void link_bucket(struct map *map, struct map_node *node)
{
    struct map_node **bucket = bucket_of(map, node->hash);
    node->chain = *bucket;
    *bucket = node;
}

void *map_find(const struct map *map, struct text key)
{
    if (!map->count)
        return NULL;
    uint64_t hash = hash_of(key);
    for (struct map_node *node = *bucket_of(map, hash); node; node = node->chain)
        if (node->hash == hash && text_equal(node->key, key))
            return node->value;
    return NULL;
}

void *map_add(struct map *map, struct text key, size_t value_size)
{
    if (map->count >= map->bucket_count) {
        free(map->buckets);
        map->bucket_count = map->bucket_count ? 2 * map->bucket_count : 16;
        map->buckets = allocate(map->bucket_count * sizeof(struct map_node *));
        for (struct map_node *node = map->first; node; node = node->next)
            link_bucket(map, node);
    }
    struct map_node *node = allocate(sizeof *node + value_size + key.size + 1);
    char *key_copy = (char *)node->value + value_size;
    if (key.size)
        memcpy(key_copy, key.data, key.size);
    node->key = (struct text){key_copy, key.size};
    node->hash = hash_of(key);
    link_bucket(map, node);
    node->previous = map->last;
    *(map->last ? &map->last->next : &map->first) = node;
    map->last = node;
    map->count++;
    return node->value;
}

void *map_obtain(struct map *map, struct text key, size_t value_size, size_t limit)
{
    void *value = map_find(map, key);
    return value || map->count >= limit ? value : map_add(map, key, value_size);
}

void map_remove(struct map *map, void *value)
{
    struct map_node *node = node_of(value);
    struct map_node **link = bucket_of(map, node->hash);
    while (*link != node)
        link = &(*link)->chain;
    *link = node->chain;
    *(node->previous ? &node->previous->next : &map->first) = node->next;
    *(node->next ? &node->next->previous : &map->last) = node->previous;
    map->count--;
    free(node);
}

void map_free(struct map *map)
{
    for (struct map_node *node = map->first, *next; node; node = next) {
        next = node->next;
        free(node);
    }
    free(map->buckets);
    *map = (struct map){0};
}

struct text map_key(const void *value)
{
    return node_of(value)->key;
}

void *map_first(const struct map *map)
{
    return map->first ? map->first->value : NULL;
}

void *map_next(const void *value)
{
    struct map_node *next = node_of(value)->next;
    return next ? next->value : NULL;
}

void **map_sorted(const struct map *map, int (*compare)(const void *, const void *))
{
    void **values = allocate(map->count * sizeof(void *));
    size_t count = 0;
    for (struct map_node *node = map->first; node; node = node->next)
        values[count++] = node->value;
    qsort(values, count, sizeof(void *), compare);
    return values;
}
