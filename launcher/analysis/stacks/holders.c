/* Keeps the reading of the peak and some others. At the end, it groups their stacks by site. */
#include "analysis/stacks/holders.h"

#include "base/units.h"
#include "timeline/weighted.h"

#define STACKS_MAX 500
#define SAME_PEAK 0.98   /* of the highest RSS */
#define SAME_BYTES 0.97  /* of the most that is attributed there */
#define CALLER_LEVELS 6  /* of the user's frames, in which a site's stacks may part */
#define ONE_CALLER 0.85  /* of a site's bytes */
#define GROWTH_WINDOWS 5 /* the first and the last are compared */
#define GROWTH_SHARE 0.4

/* Drops the reading whose neighbours are closest to each other. */
static void make_room(struct holders *holders)
{
    struct holder_reading *all = holders->readings;
    size_t chosen = 1;
    for (size_t i = 2; i + 1 < holders->count; i++)
        if (all[i + 1].t_ns - all[i - 1].t_ns < all[chosen + 1].t_ns - all[chosen - 1].t_ns)
            chosen = i;
    weights_free(&all[chosen].stacks);
    memmove(&all[chosen], &all[chosen + 1], (--holders->count - chosen) * sizeof *all);
}

/* RSS often stays at its peak after the memory is freed. Of the readings there, the latest counts,
 * unless it has lost much to such frees. */
static void consider_as_peak(struct holders *holders, const struct holder_reading *reading)
{
    holders->highest_rss_bytes = max64(holders->highest_rss_bytes, reading->rss_bytes);
    if (ratio(holders->peak.rss_bytes, holders->highest_rss_bytes) < SAME_PEAK)
        holders->most_bytes = 0;
    if (ratio(reading->rss_bytes, holders->highest_rss_bytes) < SAME_PEAK ||
        (double)reading->stacks.total < SAME_BYTES * (double)holders->most_bytes)
        return;
    holders->most_bytes = max64(holders->most_bytes, reading->stacks.total);
    weights_free(&holders->peak.stacks);
    holders->peak = (struct holder_reading){reading->t_ns, .rss_bytes = reading->rss_bytes};
    weights_join(&holders->peak.stacks, &reading->stacks, STACKS_MAX);
}

void holders_accept(struct holders *holders, const struct holders_event *event, int64_t t_ns)
{
    if (event->rss_bytes <= 0)
        return;
    if (holders->count == HOLDER_READINGS)
        make_room(holders);
    struct holder_reading *reading = &holders->readings[holders->count++];
    *reading = (struct holder_reading){t_ns, .rss_bytes = event->rss_bytes};
    weighted_read(&reading->stacks, event->stacks, 1, STACKS_MAX);
    consider_as_peak(holders, reading);
}

static struct holding *add_to(struct map *map, const struct stack_frame *frame,
                              const int64_t *stack)
{
    struct buffer name = {0};
    frame_put(&name, frame, true);
    struct holding *holder = map_obtain(map, buffer_text(&name), sizeof *holder, SIZE_MAX);
    buffer_free(&name);
    holder->frame = frame;
    holder->bytes = sum64(holder->bytes, *stack);
    if (!holder->stack || *stack > *holder->stack)
        holder->stack = stack;
    return holder;
}

static void group_by_site(struct map *by_site, const struct sites *sites,
                          const struct weights *stacks)
{
    struct frame_list list;
    weights_each(weight, stacks)
    {
        frame_list_resolve(&list, sites, map_key(weight));
        if (list.count)
            add_to(by_site, list.frames[list.site], weight);
    }
}

/* The frame that is `level` of the user's frames further out than the site, or NULL. */
static const struct stack_frame *caller_at(const struct frame_list *list, int level)
{
    for (size_t i = list->site + 1; i < list->count; i++)
        if (list->frames[i]->owner <= list->frames[list->site]->owner && !--level)
            return list->frames[i];
    return NULL;
}

static bool has_parted(const struct holding *site)
{
    map_each (const struct holding, caller, &site->callers)
        if (ratio(caller->bytes, site->bytes) >= ONE_CALLER)
            return false;
    return site->callers.count > 1;
}

/* A site may be a helper that serves the whole program. Then its callers say more. */
static void find_callers(struct holders *holders, const struct sites *sites, int level)
{
    struct frame_list list;
    struct buffer name = {0};
    struct map parted = {0};
    map_each (const struct holding, site, &holders->at_peak)
        if (site->callers.count)
            map_add(&parted, map_key(site), 1);
    weights_each(weight, &holders->peak.stacks)
    {
        frame_list_resolve(&list, sites, map_key(weight));
        const struct stack_frame *caller = caller_at(&list, level);
        if (!caller)
            continue;
        name.size = 0;
        frame_put(&name, list.frames[list.site], true);
        struct holding *site = map_find(&holders->at_peak, buffer_text(&name));
        if (!map_find(&parted, buffer_text(&name)))
            add_to(&site->callers, caller, weight);
    }
    map_each (struct holding, site, &holders->at_peak)
        if (!has_parted(site))
            map_free(&site->callers);
    map_free(&parted);
    buffer_free(&name);
}

void holders_finish(struct holders *holders, const struct sites *sites, int64_t peak_bytes)
{
    group_by_site(&holders->at_peak, sites, &holders->peak.stacks);
    functions_weigh(&holders->functions, sites, &holders->peak.stacks);
    for (int level = 1; level <= CALLER_LEVELS; level++)
        find_callers(holders, sites, level);
    int64_t attributed = 0;
    map_each (const struct holding, site, &holders->at_peak)
        attributed = sum64(attributed, site->bytes);
    holders->unattributed_bytes =
        holders->count ? max64(or_zero(peak_bytes) - attributed, 0) : ABSENT;
}

static int by_bytes(const void *first, const void *second)
{
    const struct holding *a = *(const struct holding *const *)first;
    const struct holding *b = *(const struct holding *const *)second;
    return a->bytes != b->bytes ? ORDER_OF(b->bytes, a->bytes)
                                : strcmp(map_key(a).data, map_key(b).data);
}

void **holders_ranked(const struct map *holders)
{
    return map_sorted(holders, by_bytes);
}

/* Each site's least bytes in the readings between two times. False if there is no reading. */
static bool find_floors(struct map *floors, const struct holders *holders,
                        const struct sites *sites, int64_t from_ns, int64_t to_ns)
{
    bool found = false;
    for (size_t i = 0; i < holders->count; i++) {
        const struct holder_reading *reading = &holders->readings[i];
        if (reading->t_ns < from_ns || reading->t_ns > to_ns)
            continue;
        struct map by_site = {0};
        group_by_site(found ? &by_site : floors, sites, &reading->stacks);
        for (struct holding *floor = map_first(floors); found && floor; floor = map_next(floor)) {
            const struct holding *now = map_find(&by_site, map_key(floor));
            floor->bytes = min64(floor->bytes, now ? now->bytes : 0);
        }
        map_free(&by_site);
        found = true;
    }
    return found;
}

void holders_put_growth(struct buffer *out, const struct holders *holders,
                        const struct sites *sites, int64_t from_ns, int64_t to_ns,
                        int64_t rise_bytes)
{
    int64_t window_ns = (to_ns - from_ns) / GROWTH_WINDOWS;
    struct map early = {0};
    struct map late = {0};
    struct holding grower = {0};
    if (find_floors(&early, holders, sites, from_ns, from_ns + window_ns))
        find_floors(&late, holders, sites, to_ns - window_ns, to_ns);
    map_each (const struct holding, site, &late) {
        const struct holding *before = map_find(&early, map_key(site));
        int64_t growth = site->bytes - (before ? before->bytes : 0);
        if (growth > grower.bytes)
            grower = (struct holding){site->frame, .bytes = growth};
    }
    if (grower.frame && ratio(grower.bytes, rise_bytes) >= GROWTH_SHARE) {
        buffer_printf(out, "About %s of the rise was allocated by ",
                      label_bytes(min64(grower.bytes, rise_bytes)).s);
        frame_put(out, grower.frame, false);
        buffer_puts(out, ". ");
    }
    map_free(&early);
    map_free(&late);
}

void holders_free(struct holders *holders)
{
    map_each (struct holding, site, &holders->at_peak)
        map_free(&site->callers);
    map_free(&holders->at_peak);
    functions_weights_free(&holders->functions);
    weights_free(&holders->peak.stacks);
    for (size_t i = 0; i < holders->count; i++)
        weights_free(&holders->readings[i].stacks);
}
