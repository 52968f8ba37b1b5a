/* Judges by the share of control characters. */
#include "sources/output/binary.h"

#include "base/chunk.h"
#include "base/utf8.h"

#define PROBE_BYTES ((size_t)KIB)
/* 5% of the probe. Text has next to none, and random or compressed bytes have about 10%. */
#define CONTROLS_MAX (KIB / 20)

/* Marks the control characters, except those found in text: bell to carriage return, and escape. */
static chunk controls_in(chunk c)
{
    return ((c & -0x20) == 0) & ((c < '\a') | (c > '\r')) & (c != 0x1b);
}

static int64_t count_controls(struct text probe)
{
    chunk counts = {0};
    size_t at = 0;
    for (; at + sizeof(chunk) <= probe.size; at += sizeof(chunk))
        counts -= controls_in(chunk_at(probe.data + at));
    char rest[sizeof(chunk)];
    memset(rest, ' ', sizeof rest);
    memcpy(rest, probe.data + at, probe.size - at);
    return chunk_sum(counts - controls_in(chunk_at(rest)));
}

static chunk below_space_but_newline(chunk c)
{
    return (c < ' ') & (c != '\n');
}

static bool looks_binary(struct text block)
{
    struct text probe = {block.data, PROBE_BYTES};
    return block.size >= PROBE_BYTES && chunk_finds(probe, below_space_but_newline) &&
           count_controls(probe) > CONTROLS_MAX;
}

static bool looks_like_text(struct text block)
{
    struct text probe = utf8_cut(block, PROBE_BYTES);
    return memchr(probe.data, '\n', probe.size) && !count_controls(probe) && utf8_valid(probe);
}

bool binary_judge(struct text block, bool after_binary)
{
    return after_binary ? !looks_like_text(block) : looks_binary(block);
}
