/* The layouts and numbers below are those of CUDA's public headers. */
#include "preload/cuda/copies.h"

#include "preload/core/shim.h"
#include "preload/cuda/driver.h"

enum { TYPE_HOST = 1, TYPE_UNIFIED = 4 };
enum { ATTRIBUTE_TYPE = 2, ATTRIBUTE_IS_MANAGED = 8 };
enum { STREAM_PER_THREAD = 2 };
#define SMALL_BYTES 65536
#define FEW_RANGES 64
#define PAGE_BITS 12
#define ANSWER_USED_TIMES 64

/* The description of a 2D or 3D copy, in words: the source, the target, and then the extents. */
static const struct layout {
    int side_size;
    int type; /* within a side; the addresses for the host and for the device follow */
    int dimensions;
} LAYOUT_2D = {7, 2, 2}, LAYOUT_3D = {11, 4, 3};

enum place { ON_HOST, ON_DEVICE, ANYWHERE };
enum role { TARGET, SOURCE, ROLES };

struct side {
    enum place place;
    uintptr_t address;
};

enum memory_kind copies_ask_driver(uintptr_t address)
{
    static const int ATTRIBUTES[] = {ATTRIBUTE_TYPE, ATTRIBUTE_IS_MANAGED};
    unsigned type = 0;
    unsigned managed = 0;
    void *values[] = {&type, &managed};
    if (DRIVER(cuPointerGetAttributes, COUNT_OF(ATTRIBUTES), ATTRIBUTES, values, address) != 0)
        return MEMORY_UNKNOWN;
    return !type ? MEMORY_PAGEABLE : type == TYPE_HOST && !managed ? MEMORY_PINNED : MEMORY_OTHER;
}

/* Asking the driver takes longer than all else here. So a thread reuses the last answer for each
 * side of a copy for a while, unless something has been pinned since. */
static enum memory_kind ask_or_recall(uintptr_t address, enum role role)
{
    static PER_THREAD struct answer {
        uintptr_t page;
        unsigned pins;
        int uses_left;
        enum memory_kind kind;
    } answers[ROLES];
    struct answer *last = &answers[role];
    unsigned pins = ranges_added();
    if (last->page == address >> PAGE_BITS && last->pins == pins && last->uses_left > 0) {
        last->uses_left--;
        return last->kind;
    }
    enum memory_kind kind = copies_ask_driver(address);
    if (kind == MEMORY_PAGEABLE || kind == MEMORY_OTHER)
        *last = (struct answer){address >> PAGE_BITS, pins, ANSWER_USED_TIMES, kind};
    return kind;
}

/* The driver also knows of pins that were not seen, such as those of its host pools. For a small
 * copy that is not worth the time. */
static struct copy examine(struct side side, enum role role, uintptr_t bytes)
{
    if (side.place == ON_DEVICE)
        return (struct copy){.kind = MEMORY_OTHER};
    struct range *range = ranges_guess(side.address);
    bool asks = side.place != ON_HOST || bytes >= SMALL_BYTES || ranges_in_use() > FEW_RANGES;
    enum memory_kind kind = range  ? MEMORY_PINNED
                            : asks ? ask_or_recall(side.address, role)
                                   : MEMORY_UNKNOWN;
    if (!range && (kind == MEMORY_PINNED || kind == MEMORY_UNKNOWN))
        range = ranges_holding(side.address);
    if (kind == MEMORY_UNKNOWN)
        kind = range ? MEMORY_PINNED : side.place == ON_HOST ? MEMORY_PAGEABLE : MEMORY_OTHER;
    return (struct copy){kind, .range = range};
}

static struct copy between(struct side to, struct side from, uintptr_t bytes)
{
    struct copy target = examine(to, TARGET, bytes);
    struct copy source = examine(from, SOURCE, bytes);
    struct copy copy = target.kind == MEMORY_OTHER   ? source
                       : source.kind == MEMORY_OTHER ? target
                                                     : (struct copy){.kind = MEMORY_OTHER};
    copy.bytes = (int64_t)(bytes & INT64_MAX);
    return copy;
}

static struct copy with_host(uintptr_t address, uintptr_t bytes)
{
    return between((struct side){ON_HOST, address}, (struct side){ON_DEVICE, 0}, bytes);
}

static struct copy either_way(uintptr_t to, uintptr_t from, uintptr_t bytes)
{
    return between((struct side){ANYWHERE, to}, (struct side){ANYWHERE, from}, bytes);
}

static struct side read_side(const uintptr_t *words)
{
    uint32_t type = (uint32_t)words[0];
    return type == TYPE_HOST ? (struct side){ON_HOST, words[1]}
                             : (struct side){type == TYPE_UNIFIED ? ANYWHERE : ON_DEVICE, words[2]};
}

static struct copy described_by(const uintptr_t *source, const struct layout *layout)
{
    const uintptr_t *target = source + layout->side_size;
    uintptr_t bytes = 1;
    for (int i = 0; i < layout->dimensions; i++)
        bytes *= target[layout->side_size + i];
    return between(read_side(target + layout->type), read_side(source + layout->type), bytes);
}

size_t copies_count(enum hook_id id, const uintptr_t *arguments)
{
    enum hook_shape shape = HOOKS[id].shape;
    if (shape == SHAPE_BATCH)
        return arguments[0] && arguments[1] && arguments[2] ? arguments[3] : 0;
    return (shape != SHAPE_2D && shape != SHAPE_3D) || arguments[0];
}

struct copy copies_describe(enum hook_id id, const uintptr_t *arguments, size_t index)
{
    const uintptr_t *first = (const uintptr_t *)arguments[0];
    switch (HOOKS[id].shape) {
    case SHAPE_TO_DEVICE:
        return with_host(arguments[1], arguments[2]);
    case SHAPE_TO_HOST:
        return with_host(arguments[0], arguments[2]);
    case SHAPE_TO_ARRAY:
        return with_host(arguments[2], arguments[3]);
    case SHAPE_FROM_ARRAY:
        return with_host(arguments[0], arguments[3]);
    case SHAPE_2D:
        return described_by(first, &LAYOUT_2D);
    case SHAPE_3D:
        return described_by(first, &LAYOUT_3D);
    case SHAPE_BATCH:
        return either_way(first[index], ((const uintptr_t *)arguments[1])[index],
                          ((const uintptr_t *)arguments[2])[index]);
    default:
        return either_way(arguments[0], arguments[1], arguments[2]);
    }
}

static bool symbol_has(enum hook_id id, const char *part)
{
    const char *rest = HOOKS[id].symbol;
    while (*rest && !string_after(rest, part))
        rest++;
    return *rest;
}

bool hook_is_asynchronous(enum hook_id id)
{
    return symbol_has(id, "Async");
}

bool hook_is_per_thread(enum hook_id id)
{
    return symbol_has(id, "_pt");
}

static int stream_argument(enum hook_id id)
{
    switch (HOOKS[id].shape) {
    case SHAPE_2D:
    case SHAPE_3D:
        return 1;
    case SHAPE_TO_ARRAY:
    case SHAPE_FROM_ARRAY:
    case SHAPE_WITH_ATTRIBUTES:
        return 4;
    case SHAPE_BATCH:
        return HOOKS[id].since ? 7 : 8;
    default:
        return 3;
    }
}

uintptr_t copies_stream(enum hook_id id, const uintptr_t *arguments)
{
    uintptr_t stream = hook_is_asynchronous(id) ? arguments[stream_argument(id)] : 0;
    return !stream && hook_is_per_thread(id) ? STREAM_PER_THREAD : stream;
}
