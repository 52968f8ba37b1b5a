/* Resolves the ids of each stack, and adds its weight to the functions in it. */
#include "analysis/stacks/weighted_stacks.h"

#include <inttypes.h>

#include "timeline/weighted.h"

#define PARTS_MAX 64 /* lines or libraries of one function */

/* A bare address in the user's program says less than the library that it calls. */
static bool says_more(const struct stack_frame *frame, const struct stack_frame *inner)
{
    return frame_is_better_site(frame, inner) && (frame->function || inner->owner == OWNER_SYSTEM);
}

void frame_list_resolve(struct frame_list *list, const struct sites *sites, struct text ids)
{
    list->count = list->site = 0;
    while (ids.size) {
        int64_t id = weighted_pop(&ids);
        int depth;
        stack_each (frame, depth, sites, id) {
            if (list->count == LISTED_DEPTH_MAX)
                return;
            if (list->count && says_more(frame, list->frames[list->site]))
                list->site = list->count;
            list->frames[list->count++] = frame;
        }
    }
}

void function_put_name(struct buffer *out, const struct stack_frame *frame)
{
    size_t start = out->size;
    if (frame && frame->function) {
        buffer_puts(out, frame->function);
        if (!frame->module && frame->file)
            buffer_printf(out, " (%s)",
                          frame->in_renamed_script ? "__main__" : basename(frame->file));
    } else if (frame && frame->module) {
        buffer_puts(out, basename(frame->module));
        if (frame->start != ABSENT)
            buffer_printf(out, "+0x%" PRIx64, (uint64_t)frame->start);
    } else {
        buffer_puts(out, "[code in no file]");
    }
    for (size_t at = start; at < out->size; at++)
        if (out->data[at] == ';' || (unsigned char)out->data[at] < ' ')
            out->data[at] = ',';
}

void frame_list_put_folded(struct buffer *out, const struct frame_list *list)
{
    if (!list->count)
        function_put_name(out, NULL);
    for (size_t i = list->count; i-- > 0;) {
        function_put_name(out, list->frames[i]);
        buffer_puts(out, i ? ";" : "");
    }
}

/* What the user's frame called: the outermost function with a name, or else the module. */
static struct text library_of(const struct frame_list *list)
{
    for (size_t i = list->site; i-- > 0;)
        if (list->frames[i]->function)
            return text_of(list->frames[i]->function);
    const char *module = list->frames[list->site - 1]->module;
    const char *name = module ? basename(module) : "?";
    return (struct text){name, strcspn(name, ".")};
}

static void add_stack(struct map *functions, const struct frame_list *list, const int64_t *weight)
{
    struct buffer name = {0};
    for (size_t i = 0; i < list->count || i == 0; i++) {
        const struct stack_frame *frame = list->count ? list->frames[i] : NULL;
        name.size = 0;
        function_put_name(&name, frame);
        struct function_weight *function =
            map_obtain(functions, buffer_text(&name), sizeof *function, SIZE_MAX);
        function->frame = function->frame ? function->frame : frame;
        if (function->counted_for != weight) {
            function->total = sum64(function->total, *weight);
            function->depth += ((double)i - function->depth) * ratio(*weight, function->total);
        }
        function->counted_for = weight;
        if (i == 0)
            function->self = sum64(function->self, *weight);
        if (i == list->site) {
            function->own = sum64(function->own, *weight);
            weights_add(&function->lines, (struct text){(const char *)&frame, sizeof(void *)},
                        *weight, PARTS_MAX);
        }
        if (i == list->site && i > 0)
            weights_add(&function->libraries, library_of(list), *weight, PARTS_MAX);
    }
    buffer_free(&name);
}

void functions_weigh(struct map *functions, const struct sites *sites, const struct weights *stacks)
{
    struct frame_list list;
    weights_each(weight, stacks)
    {
        frame_list_resolve(&list, sites, map_key(weight));
        add_stack(functions, &list, weight);
    }
    map_each (struct function_weight, function, functions) {
        const int64_t *line = weights_heaviest(&function->lines);
        if (line)
            memcpy(&function->frame, map_key(line).data, sizeof(void *));
        weights_free(&function->lines);
    }
}

const struct function_weight *functions_heaviest(const struct map *functions)
{
    const struct function_weight *heaviest = NULL;
    map_each (const struct function_weight, function, functions)
        if (!heaviest || function->own > heaviest->own)
            heaviest = function;
    return heaviest;
}

void functions_weights_free(struct map *functions)
{
    map_each (struct function_weight, function, functions)
        weights_free(&function->libraries);
    map_free(functions);
}
