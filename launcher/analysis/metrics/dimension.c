/* A unit is a prefix and a base, or one such over another. */
#include "analysis/metrics/dimension.h"

#include <limits.h>

#include "analysis/metrics/scan.h"

#define NS ((double)SECOND)
#define CACHE_SIZE 127 /* a prime */

enum prefixes { PREFIXES_NONE, PREFIXES_SMALL, PREFIXES_LARGE };

struct base {
    struct text name;
    struct text same_as; /* bases with the same text here can be converted */
    double scale;
    enum dimension dimension;
    enum prefixes prefixes;
};

// clang-format off
#define TIME(name, ns, prefixes) {LITERAL(name), LITERAL("s"), ns, DIMENSION_TIME, prefixes}
#define BASE(name, same_as, dimension) {LITERAL(name), LITERAL(same_as), 1, dimension, PREFIXES_LARGE}
static const struct base BASES[] = {
    TIME("s", NS, PREFIXES_SMALL), TIME("sec", NS, PREFIXES_SMALL), TIME("secs", NS, PREFIXES_SMALL),
    TIME("second", NS, PREFIXES_SMALL), TIME("seconds", NS, PREFIXES_SMALL),
    TIME("m", 60 * NS, PREFIXES_NONE), TIME("min", 60 * NS, PREFIXES_NONE),
    TIME("mins", 60 * NS, PREFIXES_NONE), TIME("minute", 60 * NS, PREFIXES_NONE),
    TIME("minutes", 60 * NS, PREFIXES_NONE), TIME("h", 3600 * NS, PREFIXES_NONE),
    TIME("hour", 3600 * NS, PREFIXES_NONE), TIME("hours", 3600 * NS, PREFIXES_NONE),
    TIME("hr", 3600 * NS, PREFIXES_NONE), TIME("hrs", 3600 * NS, PREFIXES_NONE),
    TIME("d", 86400 * NS, PREFIXES_NONE), TIME("day", 86400 * NS, PREFIXES_NONE),
    TIME("days", 86400 * NS, PREFIXES_NONE),
    BASE("B", "B", DIMENSION_SIZE), BASE("bytes", "B", DIMENSION_SIZE),
    BASE("Bytes", "B", DIMENSION_SIZE),
    /* Programs mean bits or bytes by this, so it is never converted to B. */
    BASE("b", "b", DIMENSION_SIZE),
    BASE("bit", "bit", DIMENSION_OTHER), BASE("bits", "bit", DIMENSION_OTHER),
    BASE("bps", "bps", DIMENSION_RATE), BASE("FLOPS", "FLOPS", DIMENSION_RATE),
    BASE("tps", "tps", DIMENSION_RATE), BASE("rps", "rps", DIMENSION_RATE),
    BASE("qps", "qps", DIMENSION_RATE), BASE("fps", "fps", DIMENSION_RATE),
    BASE("Hz", "Hz", DIMENSION_OTHER), BASE("elem", "elem", DIMENSION_OTHER),
    BASE("ops", "ops", DIMENSION_OTHER), BASE("", "", DIMENSION_OTHER),
};

static const struct prefix {
    struct text name;
    double times;
    double over;
} PREFIXES[] = {
    {LITERAL("m"), 1, 1e3}, {LITERAL("u"), 1, 1e6}, {LITERAL("n"), 1, 1e9}, {LITERAL("p"), 1, 1e12},
    {LITERAL(MICRO_SIGN), 1, 1e6}, {LITERAL(GREEK_MU), 1, 1e6},
    {LITERAL("milli"), 1, 1e3}, {LITERAL("micro"), 1, 1e6}, {LITERAL("nano"), 1, 1e9},
    {LITERAL("k"), 1e3, 1}, {LITERAL("K"), 1e3, 1}, {LITERAL("M"), 1e6, 1}, {LITERAL("G"), 1e9, 1},
    {LITERAL("T"), 1e12, 1}, {LITERAL("P"), 1e15, 1},
    {LITERAL("Ki"), 0x1p10, 1}, {LITERAL("Mi"), 0x1p20, 1}, {LITERAL("Gi"), 0x1p30, 1},
    {LITERAL("Ti"), 0x1p40, 1}, {LITERAL("Pi"), 0x1p50, 1},
};
// clang-format on

/* One side of a slash. */
struct term {
    struct text same_as;
    double scale;
    enum dimension dimension;
};

/* What the text multiplies this base by; 0 if it is no prefix of it. */
static double prefixed_scale(const struct base *base, struct text name)
{
    if (!name.size)
        return base->scale;
    for (const struct prefix *prefix = PREFIXES; prefix < PREFIXES + COUNT_OF(PREFIXES); prefix++)
        if (text_equal(name, prefix->name) &&
            base->prefixes == (prefix->over > 1 ? PREFIXES_SMALL : PREFIXES_LARGE))
            return base->scale * prefix->times / prefix->over;
    return 0;
}

static struct term term_of(struct text word)
{
    for (const struct base *base = BASES; base < BASES + COUNT_OF(BASES); base++) {
        if (word.size < base->name.size)
            continue;
        size_t start = word.size - base->name.size;
        if (!text_equal(slice(word, start, word.size), base->name))
            continue;
        double scale = prefixed_scale(base, slice(word, 0, start));
        if (scale > 0)
            return (struct term){base->same_as, scale, base->dimension};
    }
    return (struct term){word, 1, DIMENSION_UNKNOWN};
}

struct fraction {
    struct term over;
    struct term under;
};

static struct fraction fraction_of(struct text unit)
{
    size_t slash = position_of(unit, "/");
    if (slash == unit.size)
        return (struct fraction){term_of(unit), {.scale = 1}};
    return (struct fraction){term_of(slice(unit, 0, slash)),
                             term_of(slice(unit, slash + 1, unit.size))};
}

/* Of two times, the larger is taken for the clock's: a simulator's ns/day is a rate, and its
 * hours/ns is the time of one step. */
static enum dimension look_up(struct text unit)
{
    struct fraction fraction = fraction_of(unit);
    bool is_rate =
        fraction.under.dimension == DIMENSION_TIME &&
        (fraction.over.dimension != DIMENSION_TIME || fraction.over.scale < fraction.under.scale);
    return is_rate ? DIMENSION_RATE : fraction.over.dimension;
}

/* Every word behind a number is asked about, and a log repeats a few, so answers are cached.
 * That saves a fifth of the cost of a line. */
enum dimension dimension_of(struct text unit)
{
    static struct {
        uint64_t word;
        enum dimension dimension;
    } cache[CACHE_SIZE];
    if (!unit.size || unit.size >= sizeof cache->word)
        return unit.size ? look_up(unit) : DIMENSION_UNKNOWN;
    uint64_t word = unit.size;
    for (size_t i = 0; i < unit.size; i++)
        word = word << CHAR_BIT | (unsigned char)unit.data[i];
    size_t slot = word % CACHE_SIZE;
    if (cache[slot].word != word) {
        cache[slot].word = word;
        cache[slot].dimension = look_up(unit);
    }
    return cache[slot].dimension;
}

bool dimension_convert(double *value, struct text from, struct text to)
{
    if (text_equal(from, to))
        return true;
    struct fraction a = fraction_of(from);
    struct fraction b = fraction_of(to);
    if (!text_equal(a.over.same_as, b.over.same_as) ||
        !text_equal(a.under.same_as, b.under.same_as))
        return false;
    /* Dividing by a whole number rounds better than multiplying by its inverse. */
    double times = a.over.scale * b.under.scale;
    double over = b.over.scale * a.under.scale;
    *value = times > over ? *value * (times / over) : *value / (over / times);
    return true;
}
