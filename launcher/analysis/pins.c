/* The accounts of pinning. */
#include "analysis/pins.h"

#define RANGES_MAX 200000
#define RANGES_REMEMBERED 50000 /* past this, unpinned ranges are forgotten */
#define PROCESSES_MAX 10000
#define WARM_UP_TO_ONE_IN 20 /* of its bytes may be new, and the pin still counts as warm */
#define SAME_PEAK_WITHIN_ONE_IN 100
/* A fault brings in at most one huge page, which is this large where base pages are 64 KiB. */
#define LARGEST_FAULT_BYTES (512 * MIB)

struct pinned_range {
    int64_t bytes;
    int64_t times;
    bool pinned;
};

/* The growth of RSS is the measure, since huge pages make the faults few. They only have to confirm
 * that it was this thread that brought the pages in. */
static void count_cold_pages(struct pins *pins, const struct call_event *call)
{
    int64_t grown = difference64(call->rss_after_bytes, call->rss_before_bytes);
    if (grown == ABSENT)
        return;
    int64_t cold = min64(max64(grown, 0), call->bytes);
    if (call->faults != ABSENT && call->faults < (cold - 1) / LARGEST_FAULT_BYTES + 1)
        cold = 0;
    if (cold > call->bytes / WARM_UP_TO_ONE_IN) {
        pins->cold_bytes = sum64(pins->cold_bytes, cold);
        pins->cold_ns =
            sum64(pins->cold_ns, round64(ratio(cold, call->bytes) * (double)or_zero(call->dur_ns)));
    } else {
        pins->warm_bytes = sum64(pins->warm_bytes, call->bytes);
        pins->warm_ns = sum64(pins->warm_ns, call->dur_ns);
    }
}

static void pin(struct pins *pins, const struct call_event *call, int64_t t_ns)
{
    struct map *ranges =
        map_obtain(&pins->processes, KEY_OF(call->pid), sizeof *ranges, PROCESSES_MAX);
    struct pinned_range *range = ranges ? map_find(ranges, KEY_OF(call->addr)) : NULL;
    if (!range && (!ranges || pins->ranges >= RANGES_MAX)) {
        pins->untracked++;
        return;
    }
    if (!range) {
        range = map_add(ranges, KEY_OF(call->addr), sizeof *range);
        pins->ranges++;
    }
    if (range->pinned) /* its unpin was not seen */
        pins->current_bytes = max64(pins->current_bytes - range->bytes, 0);
    *range = (struct pinned_range){call->bytes, range->bytes == call->bytes ? range->times + 1 : 1,
                                   true};
    if (range->times > 1) {
        pins->repeats++;
        pins->repeat_ns = sum64(pins->repeat_ns, call->dur_ns);
    }
    if (range->times > pins->most_times) {
        pins->most_times = range->times;
        pins->most_times_bytes = range->bytes;
    }
    pins->current_bytes = sum64(pins->current_bytes, call->bytes);
    if (pins->current_bytes > pins->peak_bytes) {
        pins->peak_bytes = pins->current_bytes;
        pins->peak_t_ns = t_ns;
    }
}

static int64_t unpin(struct pins *pins, const struct call_event *call)
{
    struct map *ranges = map_find(&pins->processes, KEY_OF(call->pid));
    struct pinned_range *range = ranges ? map_find(ranges, KEY_OF(call->addr)) : NULL;
    if (!range || !range->pinned)
        return call->bytes;
    int64_t bytes = range->bytes;
    range->pinned = false;
    pins->current_bytes = max64(pins->current_bytes - bytes, 0);
    if (range->times > 1)
        pins->repeat_ns = sum64(pins->repeat_ns, call->dur_ns);
    if (pins->ranges > RANGES_REMEMBERED) {
        map_remove(ranges, range);
        pins->ranges--;
    }
    return bytes;
}

void pins_call(struct pins *pins, struct call *call, int64_t t_ns)
{
    if (call->op->bytes == BYTES_UNPINNED && !call->failed)
        call->bytes = unpin(pins, call->record);
    if (call->op->bytes != BYTES_PINNED || call->failed || call->bytes == ABSENT)
        return;
    if (!strcmp(call->op->name, OPS[OP_PIN].name)) /* an allocation's pages are always new */
        count_cold_pages(pins, call->record);
    if (call->record->addr != ABSENT)
        pin(pins, call->record, t_ns);
}

void pins_note_rss(struct pins *pins, int64_t rss_bytes)
{
    int64_t margin = pins->memory_peak_bytes / SAME_PEAK_WITHIN_ONE_IN;
    if (rss_bytes > sum64(pins->memory_peak_bytes, margin)) {
        pins->memory_peak_bytes = rss_bytes;
        pins->at_memory_peak_bytes = pins->current_bytes;
    } else if (rss_bytes >= pins->memory_peak_bytes - margin) {
        pins->at_memory_peak_bytes = max64(pins->at_memory_peak_bytes, pins->current_bytes);
    }
}

static void release(struct pins *pins, struct map *ranges)
{
    map_each (const struct pinned_range, range, ranges) {
        if (range->pinned) {
            pins->left_bytes = sum64(pins->left_bytes, range->bytes);
            pins->current_bytes = max64(pins->current_bytes - range->bytes, 0);
        }
    }
    pins->ranges -= ranges->count;
    map_free(ranges);
    map_remove(&pins->processes, ranges);
}

void pins_release(struct pins *pins, int64_t pid)
{
    struct map *ranges = map_find(&pins->processes, KEY_OF(pid));
    if (ranges)
        release(pins, ranges);
}

void pins_finish(struct pins *pins)
{
    for (struct map *ranges; (ranges = map_first(&pins->processes));)
        release(pins, ranges);
    map_free(&pins->processes);
}
