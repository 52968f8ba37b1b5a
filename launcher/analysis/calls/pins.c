/* Follows each pinned range from its pin to its end. */
#include "analysis/calls/pins.h"

#define RANGES_MAX 200000
#define RANGES_REMEMBERED 50000 /* past this, unpinned ranges are forgotten */
#define PROCESSES_MAX 10000
#define WARM_UP_TO_ONE_IN 20 /* of its bytes may be new, and the pin still counts as warm */
#define SAME_PEAK_WITHIN_ONE_IN 100
/* A fault brings in at most one huge page, which is this large where base pages are 64 KiB. */
#define LARGEST_FAULT_BYTES (512 * MIB)

enum range_state { UNPINNED, PINNED, LEFT /* by a process that has ended */ };

struct pinned_range {
    enum range_state state;
    int64_t times;
    struct payoff own; /* of the latest time */
    struct payoffs *site;
    int64_t unpinned_by; /* the thread, and its faults by then */
    int64_t faults;
};

struct pinner {
    struct map ranges;
    bool graphs;
};

/* The growth of RSS is the measure, since huge pages make the faults few. They only have to confirm
 * that it was this thread that brought the pages in. Returns the work that went into that, or
 * ABSENT if the pin was not cold. */
static int64_t count_cold_pages(struct pins *pins, const struct call *call)
{
    const struct call_event *record = call->record;
    int64_t grown = difference64(record->rss_after_bytes, record->rss_before_bytes);
    if (grown == ABSENT)
        return ABSENT;
    int64_t cold = min64(max64(grown, 0), call->bytes);
    if (record->faults != ABSENT && record->faults < (cold - 1) / LARGEST_FAULT_BYTES + 1)
        cold = 0;
    if (cold <= call->bytes / WARM_UP_TO_ONE_IN) {
        pins->warm_bytes = sum64(pins->warm_bytes, call->bytes);
        pins->warm_ns = sum64(pins->warm_ns, call->work_ns);
        return ABSENT;
    }
    int64_t cold_ns = round64(ratio(cold, call->bytes) * (double)call->work_ns);
    pins->cold_bytes = sum64(pins->cold_bytes, cold);
    pins->cold_ns = sum64(pins->cold_ns, cold_ns);
    pins->cold_faults = sum64(pins->cold_faults, record->faults);
    return cold_ns;
}

static struct pinned_range *find_range(const struct pins *pins, int64_t pid, int64_t addr)
{
    const struct pinner *pinner = map_find(&pins->processes, KEY_OF(pid));
    return pinner ? map_find(&pinner->ranges, KEY_OF(addr)) : NULL;
}

static struct pinned_range *obtain_range(struct pins *pins, const struct call_event *call)
{
    struct pinned_range *range = find_range(pins, call->pid, call->addr);
    struct pinner *pinner =
        range || pins->ranges >= RANGES_MAX
            ? NULL
            : map_obtain(&pins->processes, KEY_OF(call->pid), sizeof *pinner, PROCESSES_MAX);
    pins->ranges += pinner != NULL;
    return pinner ? map_add(&pinner->ranges, KEY_OF(call->addr), sizeof *range) : range;
}

/* A thread that has faulted in as many pages since the unpin has put new memory at that address. */
static bool was_refilled(const struct pins *pins, const struct pinned_range *range,
                         const struct call_event *call)
{
    int64_t faults = difference64(call->faults_before, range->faults);
    return range->unpinned_by == call->tid && pins->page_bytes > 0 && faults > 0 &&
           faults >= call->bytes / pins->page_bytes / 2;
}

static void count_repeat(struct pins *pins, struct pinned_range *range, int64_t work_ns)
{
    pins->repeat_ns = sum64(pins->repeat_ns, work_ns);
    range->own.repeat_ns = sum64(range->own.repeat_ns, work_ns);
}

static void pin(struct pins *pins, const struct call *call, struct payoffs *site, int64_t t_ns)
{
    bool allocates = strcmp(call->op->name, OPS[OP_PIN].name) != 0; /* its pages are always new */
    int64_t cold_ns = allocates ? ABSENT : count_cold_pages(pins, call);
    if (call->record->addr == ABSENT)
        return;
    struct pinned_range *range = obtain_range(pins, call->record);
    if (!range) {
        pins->untracked++;
        return;
    }
    if (range->state == PINNED) /* its unpin was not seen */
        pins->current_bytes = max64(pins->current_bytes - range->own.bytes, 0);
    bool repeats = range->state != LEFT && range->own.bytes == call->bytes && cold_ns == ABSENT &&
                   (allocates || !was_refilled(pins, range, call->record));
    *range = (struct pinned_range){PINNED,
                                   repeats ? range->times + 1 : 1,
                                   {call->bytes, call->work_ns, .cold_ns = or_zero(cold_ns)},
                                   site,
                                   ABSENT,
                                   ABSENT};
    if (range->times > 1) {
        pins->repeats++;
        count_repeat(pins, range, call->work_ns);
    }
    if (range->times > pins->most_times) {
        pins->most_times = range->times;
        pins->most_times_bytes = call->bytes;
        pins->most_times_allocated = allocates;
    }
    pins->current_bytes = sum64(pins->current_bytes, call->bytes);
    if (pins->current_bytes > pins->peak_bytes) {
        pins->peak_bytes = pins->current_bytes;
        pins->peak_t_ns = t_ns;
    }
}

/* Attributes a range's copies to its site. A count that graphs may have bypassed proves nothing. */
static void end_range(struct pins *pins, struct pinned_range *range, const struct range_event *end)
{
    struct pinner *pinner = map_find(&pins->processes, KEY_OF(end->pid));
    pins->any_graphs |= pinner->graphs;
    if (end->copied_bytes != ABSENT && range->site && !pinner->graphs) {
        range->own.copied_bytes = end->copied_bytes;
        range->own.copies = or_zero(end->copies);
        payoffs_add(range->site, &range->own);
    }
    range->site = NULL;
    if (!end->released || range->state != PINNED)
        return;
    range->state = UNPINNED;
    pins->current_bytes = max64(pins->current_bytes - range->own.bytes, 0);
    if (pins->ranges > RANGES_REMEMBERED) {
        map_remove(&pinner->ranges, range);
        pins->ranges--;
    }
}

static void unpin(struct pins *pins, const struct call *call)
{
    const struct call_event *record = call->record;
    struct pinned_range *range = find_range(pins, record->pid, record->addr);
    if (!range || range->state != PINNED)
        return;
    range->own.cost_ns = sum64(range->own.cost_ns, call->work_ns);
    if (range->times > 1)
        count_repeat(pins, range, call->work_ns);
    range->unpinned_by = record->tid;
    range->faults = record->faults_before;
    end_range(pins, range,
              &(struct range_event){record->pid, record->addr, record->copied_bytes, record->copies,
                                    true});
}

void pins_find_size(const struct pins *pins, struct call *call)
{
    if (call->op->bytes != BYTES_UNPINNED || call->failed)
        return;
    const struct pinned_range *range = find_range(pins, call->record->pid, call->record->addr);
    if (range && range->state == PINNED)
        call->bytes = range->own.bytes;
}

void pins_call(struct pins *pins, const struct call *call, struct site *site, int64_t t_ns)
{
    if (call->op->bytes == BYTES_UNPINNED && !call->failed)
        unpin(pins, call);
    else if (call->op->bytes == BYTES_PINNED && !call->failed && call->bytes != ABSENT)
        pin(pins, call, site ? &site->payoffs : &pins->unnamed, t_ns);
}

void pins_carry(struct pins *pins, const struct call_event *record, int64_t t_ns)
{
    if (record->bytes != ABSENT)
        pin(pins, &(struct call){record, &OPS[OP_PIN_ALLOC], .bytes = record->bytes}, NULL, t_ns);
}

void pins_range(struct pins *pins, const struct range_event *end)
{
    struct pinned_range *range = find_range(pins, end->pid, end->addr);
    if (range)
        end_range(pins, range, end);
}

void pins_graphs(struct pins *pins, int64_t pid)
{
    struct pinner *pinner =
        map_obtain(&pins->processes, KEY_OF(pid), sizeof *pinner, PROCESSES_MAX);
    if (pinner)
        pinner->graphs = true;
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

/* What was left pinned is remembered, since its copies are reported only at the end of the run. */
static void release(struct pins *pins, struct pinner *pinner, bool remember)
{
    for (struct pinned_range *range = map_first(&pinner->ranges), *next; range; range = next) {
        next = map_next(range);
        if (range->state == PINNED) {
            pins->left_bytes = sum64(pins->left_bytes, range->own.bytes);
            pins->current_bytes = max64(pins->current_bytes - range->own.bytes, 0);
            range->state = LEFT;
        }
        if (range->state != LEFT || !remember || pins->ranges > RANGES_REMEMBERED) {
            map_remove(&pinner->ranges, range);
            pins->ranges--;
        }
    }
    if (!pinner->ranges.count) {
        map_free(&pinner->ranges);
        map_remove(&pins->processes, pinner);
    }
}

void pins_release(struct pins *pins, int64_t pid)
{
    struct pinner *pinner = map_find(&pins->processes, KEY_OF(pid));
    if (pinner)
        release(pins, pinner, pins->processes.count <= PROCESSES_MAX / 2);
}

void pins_finish(struct pins *pins)
{
    for (struct pinner *pinner; (pinner = map_first(&pins->processes));)
        release(pins, pinner, false);
    map_free(&pins->processes);
}
