/* The flame graphs as JSON. page/flame.js describes the layout. The stacks of all runs are merged
 * into one tree by their functions' names, so that two builds can be compared. */
#include <inttypes.h>
#include <stddef.h>

#include "analysis/stacks/profile.h"
#include "base/json_write.h"
#include "base/utf8.h"
#include "views/chart/scene.h"

#define FLAMES_BYTES_MAX ((size_t)1500 * 1000)
#define STACKS_MAX ((size_t)8000) /* in each list of one graph, shared among the runs */
#define NAME_WIDTH 200

#define OF_RUN(member) offsetof(struct analysis, member)

/* The sets of weighted stacks that a run may have. */
static const struct flame_kind {
    const char *name;
    const char *unit; /* a key of VALUE_LABELS in model.js */
    int64_t per_unit; /* how much weight makes one of that */
    size_t whole;     /* struct weights, by stack */
    size_t timed;     /* the same by struct profile_interval and stack; 0 if there are none */
} KINDS[] = {
    {"CPU time", "time", MICROSECOND, OF_RUN(profile.stacks), OF_RUN(profile.timed)},
    {"Held at the peak", "size", KIB, OF_RUN(holders.peak.stacks), 0},
};

struct tree {
    struct map names; /* int64_t: its index */
    struct map nodes; /* likewise, by struct node */
    struct buffer names_json;
    struct buffer nodes_json;
};

struct node {
    int64_t parent;
    int64_t name;
};

/* What is asked of html_put_flames, and how many stacks there is room for. */
struct request {
    const struct scene *scene;
    const struct flame_kind *kind;
    size_t stacks_max;
};

static const struct weights *weights_at(const struct analysis *run, size_t offset)
{
    return (const void *)((const char *)run + offset);
}

static int64_t tree_name(struct tree *tree, const struct stack_frame *frame)
{
    struct buffer name = {0};
    function_put_name(&name, frame);
    int64_t *index = map_find(&tree->names, buffer_text(&name));
    if (!index) {
        index = map_add(&tree->names, buffer_text(&name), sizeof *index);
        *index = (int64_t)tree->names.count - 1;
        struct buffer shown = {0};
        utf8_show_short(&shown, buffer_text(&name), NAME_WIDTH);
        json_open(&tree->names_json, NULL, '[');
        json_text(&tree->names_json, NULL, buffer_text(&shown));
        json_int(&tree->names_json, NULL, frame && frame->owner == OWNER_USER);
        buffer_putc(&tree->names_json, ']');
        buffer_free(&shown);
    }
    buffer_free(&name);
    return *index;
}

/* The index of the stack's innermost node. The root is 0, and is not listed. */
static int64_t tree_add(struct tree *tree, const struct sites *sites, struct text ids)
{
    struct frame_list list;
    frame_list_resolve(&list, sites, ids);
    if (!list.count)
        list.frames[list.count++] = NULL;
    int64_t parent = 0;
    while (list.count--) {
        struct node node = {parent, tree_name(tree, list.frames[list.count])};
        int64_t *index = map_obtain(&tree->nodes, KEY_OF(node), sizeof *index, SIZE_MAX);
        if (!*index) {
            *index = (int64_t)tree->nodes.count;
            json_open(&tree->nodes_json, NULL, '[');
            buffer_printf(&tree->nodes_json, "%" PRId64 ",%" PRId64 "]", node.parent, node.name);
        }
        parent = *index;
    }
    return parent;
}

static void put_stacks(struct buffer *out, struct tree *tree, const struct request *request,
                       struct runs runs, bool timed)
{
    size_t offset = timed ? request->kind->timed : request->kind->whole;
    size_t limit = request->stacks_max / runs.count + 1;
    json_open(out, timed ? "timed" : "whole", '[');
    for (size_t i = 0; offset && i < runs.count; i++) {
        int64_t offset_ns = run_offset_ns(runs.items[i], request->scene->origin_unix_us);
        struct weights stacks = {0};
        weights_join(&stacks, weights_at(runs.items[i], offset), limit);
        weights_thin(&stacks, limit);
        weights_each(weight, &stacks)
        {
            struct profile_interval interval;
            struct text key = map_key(weight);
            size_t skip = timed ? sizeof interval : 0;
            memcpy(&interval, key.data, skip);
            struct text ids = {key.data + skip, key.size - skip};
            json_open(out, NULL, '[');
            json_int(out, NULL, tree_add(tree, &runs.items[i]->sites, ids));
            json_int(out, NULL, *weight / request->kind->per_unit);
            if (timed) {
                json_int(out, NULL, (offset_ns + bounded_time(interval.start_ns)) / MICROSECOND);
                json_int(out, NULL, (offset_ns + bounded_time(interval.end_ns)) / MICROSECOND);
            }
            buffer_putc(out, ']');
        }
        weights_free(&stacks);
    }
    buffer_putc(out, ']');
}

static int64_t runs_with_stacks(const struct request *request, struct runs runs)
{
    int64_t count = 0;
    for (size_t i = 0; i < runs.count; i++)
        count += weights_at(runs.items[i], request->kind->whole)->total > 0;
    return count;
}

/* A side without stacks is left out, so that it is not taken for one that spent nothing. */
static void put_side(struct buffer *out, struct tree *tree, const struct request *request,
                     const char *label, struct runs runs)
{
    if (!runs_with_stacks(request, runs))
        return;
    json_open(out, NULL, '{');
    json_string(out, "label", label);
    json_int(out, "runs", runs_with_stacks(request, runs));
    put_stacks(out, tree, request, runs, false);
    put_stacks(out, tree, request, runs, true);
    buffer_putc(out, '}');
}

/* Of a comparison, `runs` are those after. */
static void put_flame(struct buffer *out, const struct request *request, struct runs runs,
                      const struct comparison *comparison)
{
    if (!runs_with_stacks(request, runs) &&
        !(comparison && runs_with_stacks(request, comparison->before)))
        return;
    struct tree tree = {0};
    json_open(out, NULL, '{');
    json_string(out, "name", request->kind->name);
    json_string(out, "unit", request->kind->unit);
    json_open(out, "sides", '[');
    if (comparison) {
        put_side(out, &tree, request, comparison->before_name, comparison->before);
        put_side(out, &tree, request, comparison->after_name, comparison->after);
    } else {
        put_side(out, &tree, request, "", runs);
    }
    buffer_printf(out, "],\"names\":[%s],\"nodes\":[%s]}", buffer_string(&tree.names_json),
                  buffer_string(&tree.nodes_json));
    map_free(&tree.names);
    map_free(&tree.nodes);
    buffer_free(&tree.names_json);
    buffer_free(&tree.nodes_json);
}

void html_put_flames(struct buffer *out, const struct scene *scene, struct runs runs,
                     const struct comparison *comparison)
{
    struct request request = {scene, .stacks_max = STACKS_MAX};
    do {
        out->size = 0;
        buffer_putc(out, '[');
        for (request.kind = KINDS; request.kind < KINDS + COUNT_OF(KINDS); request.kind++) {
            if (!comparison)
                put_flame(out, &request, runs, NULL);
            comparison_each (pair, comparison)
                put_flame(out, &request, pair->after, pair);
        }
        buffer_putc(out, ']');
        request.stacks_max /= 2;
    } while (html_json_size(out) > FLAMES_BYTES_MAX && request.stacks_max);
}
