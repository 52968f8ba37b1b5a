/* Finds the main script in the stacks, since the command may be a wrapper. */
#include "analysis/compare/scripts.h"

/* The file of the user's outermost module, in the heaviest stack that has one; or NULL. */
static const char *script_in(const struct sites *sites, const struct weights *stacks)
{
    const char *script = NULL;
    int64_t most = 0;
    struct frame_list list;
    weights_each(weight, stacks)
    {
        frame_list_resolve(&list, sites, map_key(weight));
        for (size_t i = list.count; *weight > most && i-- > 0;) {
            const struct stack_frame *frame = list.frames[i];
            if (frame->owner == OWNER_USER && frame->file && frame->function &&
                !strcmp(frame->function, "<module>")) {
                script = basename(frame->file);
                most = *weight;
            }
        }
    }
    return script;
}

static const char *script_of(struct runs side)
{
    const char *script = NULL;
    for (size_t i = 0; !script && i < side.count; i++) {
        const struct analysis *run = side.items[i];
        script = script_in(&run->sites, &run->profile.stacks);
        script = script ? script : script_in(&run->sites, &run->holders.peak.stacks);
    }
    return script;
}

static bool is_in(const struct stack_frame *frame, const char *script)
{
    return frame->file && !strcmp(basename(frame->file), script);
}

static bool has_file(struct runs side, const char *script)
{
    for (size_t i = 0; i < side.count; i++)
        map_each (const struct stack_frame, frame, &side.items[i]->sites.frames)
            if (is_in(frame, script))
                return true;
    return false;
}

/* A script that another side imports has not been renamed, and matches as it is. */
static bool are_renamed(const struct runs *sides, size_t count)
{
    const char *first = script_of(sides[0]);
    bool differ = false;
    for (size_t i = 1; first && i < count; i++) {
        const char *script = script_of(sides[i]);
        if (!script || !strcmp(script, first))
            continue;
        if (has_file(sides[0], script) || has_file(sides[i], first))
            return false;
        differ = true;
    }
    return differ;
}

static void rename_script(struct analysis *run, const char *script)
{
    map_each (struct stack_frame, frame, &run->sites.frames)
        frame->in_renamed_script = is_in(frame, script);
    functions_weights_free(&run->profile.functions);
    functions_weigh(&run->profile.functions, &run->sites, &run->profile.stacks);
    functions_weights_free(&run->holders.functions);
    functions_weigh(&run->holders.functions, &run->sites, &run->holders.peak.stacks);
}

void scripts_match(const struct runs *sides, size_t count)
{
    if (!are_renamed(sides, count))
        return;
    for (const struct runs *side = sides; side < sides + count; side++) {
        const char *script = script_of(*side);
        for (size_t i = 0; script && i < side->count; i++)
            rename_script(side->items[i], script);
    }
}
