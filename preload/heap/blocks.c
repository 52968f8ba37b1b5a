/* Picks the samples, and remembers their addresses until they are freed.
 *
 * The bytes that a thread allocates are cut into steps, each with a point at a random place. A
 * block stands for a step for each point that falls on it. One that is too large to be missed
 * stands for itself.
 *
 * Temporaries would make most of the samples and hold none of the memory. So each sample that is
 * freed young adds to a debt of time for blocks of its size. While that debt is high, only some
 * of these blocks are kept, and each stands for that much more. */
#include <errno.h>

#include "common/sys.h"
#include "preload/calls/python_copy.h"
#include "preload/calls/stack.h"
#include "preload/core/channel.h"
#include "preload/heap/heap.h"

#define SLOTS (1 << (BLOCK_MARK_BITS - 1))
#define SLOTS_TRIED 16
#define SAMPLES_EACH_DOUBLING 1024 /* of the step, so that the slots do not run out */
#define DOUBLINGS_MAX 20
#define YOUNG_NS 20000000
#define DEBT_NS 2000000
#define DEBT_ALLOWED_NS (1024LL * DEBT_NS) /* so that one brief stage does not blur the next */
#define DEBT_EACH_DOUBLING_NS (32 * DEBT_NS)
#define FALL_STEPS 4 /* freeing this many may end a peak */
#define LEAST_PEAK_STEPS 8
#define NEW_PEAK_ONE_IN 20

struct sample {
    _Atomic uintptr_t key; /* the address negated, so that no leak checker takes it for a pointer */
    int64_t weight;
    int64_t born_ns;
    size_t size;
};

PER_THREAD int64_t blocks_countdown;
_Atomic uint8_t blocks_marks[1 << BLOCK_MARK_BITS];

/* The child of a fork keeps these, and the launcher ignores the frees of blocks that it inherited.
 */
static struct sample samples[SLOTS + SLOTS_TRIED];
static atomic_int sample_count;
static atomic_bool has_mappings;
static _Atomic int64_t fallen;   /* what has been freed, and not made up for since */
static _Atomic int64_t peak_rss; /* when the launcher was last asked for a reading */

static atomic_bool is_on;
static size_t (*usable_size_of)(void *);
static size_t header;
static PER_THREAD uint64_t random_state;
static PER_THREAD int64_t rest_of_step; /* after its point */

void blocks_start(size_t (*usable_size)(void *), size_t header_bytes)
{
    usable_size_of = usable_size;
    header = header_bytes;
    python_copy_start();
    blocks_countdown = 0;
    is_on = true;
}

/* From 0 up to `end`, by Knuth's linear congruential generator. */
static int64_t draw(int64_t end)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((double)(random_state >> 32) / (1ULL << 32) * (double)end);
}

static int64_t to_next_point(int64_t step)
{
    int64_t place = draw(step);
    int64_t distance = rest_of_step + place;
    rest_of_step = step - place;
    return distance;
}

static int64_t doubled(int64_t step, int64_t times)
{
    return step << (times < 0 ? 0 : times < DOUBLINGS_MAX ? times : DOUBLINGS_MAX);
}

static _Atomic int64_t *debt_until(struct wire_page *page, size_t size)
{
    return &page->heap_debt_until[__builtin_clzll(size | 1)];
}

/* The bytes that a block stands for, or 0. Sets the countdown to the next point. */
static int64_t weigh(struct wire_page *page, size_t size, int64_t now)
{
    int64_t step = doubled(page->heap_step, sample_count / SAMPLES_EACH_DOUBLING);
    int64_t bytes = (int64_t)size + BLOCK_OVERHEAD;
    int64_t weight = 0;
    if (!random_state) {
        random_state = (uint64_t)now ^ (uintptr_t)&random_state;
        blocks_countdown = to_next_point(step) - bytes;
    }
    if (bytes >= 2 * step) {
        weight = bytes;
        rest_of_step = 0;
        blocks_countdown = to_next_point(step);
    }
    for (; blocks_countdown < 0; blocks_countdown += to_next_point(step))
        weight += step;
    int64_t debt = *debt_until(page, size) - now - DEBT_ALLOWED_NS;
    int64_t least = debt < DEBT_EACH_DOUBLING_NS ? 0 : doubled(step, debt / DEBT_EACH_DOUBLING_NS);
    return weight >= least ? weight : draw(least) < weight ? least : 0;
}

static struct sample *first_slot(const void *block)
{
    return &samples[block_hash(block) / 2];
}

static struct sample *find(const void *block)
{
    for (struct sample *first = first_slot(block), *at = first; at < first + SLOTS_TRIED; at++)
        if (block && at->key == -(uintptr_t)block)
            return at;
    return NULL;
}

static bool remember(const void *block, size_t size, int64_t weight, int64_t now)
{
    for (struct sample *first = first_slot(block), *at = first; at < first + SLOTS_TRIED; at++) {
        if (!atomic_compare_exchange_strong(&at->key, &(uintptr_t){0}, -(uintptr_t)block))
            continue;
        at->weight = weight;
        at->born_ns = now;
        at->size = size;
        blocks_marks[block_hash(block)]++;
        sample_count++;
        return true;
    }
    return false;
}

/* The stack starts at this function's caller. The launcher leaves the shim's frames out. */
static __attribute__((noinline)) void send_sample(void *block, size_t size, int64_t weight,
                                                  enum wire_block origin)
{
    struct wire_record record;
    channel_quick_record(&record, WIRE_ALLOCATED);
    record.caller = (struct wire_caller){(uintptr_t)__builtin_return_address(0),
                                         (uintptr_t)__builtin_dwarf_cfa(),
                                         .fp = *(uintptr_t *)__builtin_frame_address(0)};
    size_t taken =
        origin == WIRE_FROM_MALLOC && usable_size_of ? usable_size_of(block) + header : size;
    record.detail = (uint8_t)origin;
    record.addr = (uintptr_t)block;
    record.bytes = (int64_t)size;
    record.result = (int64_t)((double)weight * (double)taken / (double)(size + BLOCK_OVERHEAD));
    if (stack_send_sample(&record))
        return;
    /* The ring is full, and the block may be most of the peak. So the thread waits for room. */
    struct wire_record wait = channel_record(WIRE_SYNC);
    wait.flags = WIRE_WAITING;
    channel_send(&wait, NULL);
    stack_send_sample(&record);
}

void blocks_consider(void *block, size_t size, enum wire_block origin)
{
    struct wire_page *page = is_on && block ? channel_page() : NULL;
    if (!page || page->restricted) {
        blocks_countdown = WIRE_HEAP_STEP;
        return;
    }
    int saved_errno = errno;
    int64_t now = sys_now();
    int64_t weight = weigh(page, size, now);
    if (weight && remember(block, size, weight, now)) {
        fallen = fallen > weight ? fallen - weight : 0;
        has_mappings |= origin != WIRE_FROM_MALLOC;
        send_sample(block, size, weight, origin);
        if (origin == WIRE_FROM_MALLOC) {
            totals_move(weight, size);
            totals_update();
        }
    }
    errno = saved_errno;
}

/* A peak may be over before the launcher's next tick, so the process waits for a reading. */
static void read_if_above(const struct wire_page *page, int64_t least_rss)
{
    struct wire_record record;
    channel_quick_record(&record, WIRE_HEAP_PEAK);
    int64_t rss = self_memory(record.pid, false).anonymous;
    if (rss < least_rss || rss < LEAST_PEAK_STEPS * page->heap_step)
        return;
    peak_rss = rss;
    channel_send(&record, NULL);
}

void heap_before_exit(void)
{
    const struct wire_page *page = sample_count ? channel_page() : NULL;
    if (page)
        read_if_above(page, peak_rss);
}

static void send_free(const struct wire_page *page, void *start, size_t size, int64_t weight)
{
    fallen += weight;
    if (fallen >= FALL_STEPS * page->heap_step) {
        fallen = 0;
        read_if_above(page, peak_rss + peak_rss / NEW_PEAK_ONE_IN);
    }
    struct wire_record record;
    channel_quick_record(&record, WIRE_FREED);
    record.addr = (uintptr_t)start;
    record.bytes = (int64_t)size;
    channel_send(&record, NULL);
}

/* Returns its weight, or 0 if it is no sample. */
static int64_t forget(struct wire_page *page, const void *block, bool is_mapping)
{
    struct sample *sample = find(block);
    if (!sample)
        return 0;
    int64_t now = page ? sys_now() : 0;
    if (page && now - sample->born_ns < YOUNG_NS) {
        _Atomic int64_t *until = debt_until(page, sample->size);
        *until = (*until > now ? *until : now) + DEBT_NS;
    }
    int64_t weight = sample->weight;
    if (!is_mapping)
        totals_move(-weight, sample->size);
    blocks_marks[block_hash(block)]--;
    sample_count--;
    sample->key = 0;
    return weight;
}

static bool end_block(void *block, bool may_end_peak)
{
    int saved_errno = errno;
    struct wire_page *page = is_on ? channel_page() : NULL;
    int64_t weight = forget(page, block, false);
    if (page && weight)
        send_free(page, block, 0, may_end_peak ? weight : 0);
    errno = saved_errno;
    return weight;
}

bool blocks_free(void *block)
{
    return end_block(block, true);
}

void blocks_moved(void *block)
{
    end_block(block, false);
}

/* Any part of a mapping may be unmapped, so the launcher hears of every range. */
void blocks_unmap(void *start, size_t size)
{
    int saved_errno = errno;
    struct wire_page *page = has_mappings && size && size < WIRE_BLOCK_MAX ? channel_page() : NULL;
    if (page) {
        forget(page, start, true);
        send_free(page, start, size, (int64_t)size);
    }
    errno = saved_errno;
}

bool blocks_still_fits(void *block, size_t size)
{
    const struct sample *sample = find(block);
    return sample && sample->weight == (int64_t)sample->size + BLOCK_OVERHEAD &&
           size >= sample->size && size - sample->size < sample->size / 32;
}
