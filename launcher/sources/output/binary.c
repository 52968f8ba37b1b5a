/* Judges by the share of control characters. */
#include "sources/output/binary.h"

#include "base/chunk.h"
#include "base/utf8.h"

#define PROBE_BYTES ((size_t)KIB)
#define HEADER_BYTES 64 /* of a binary format, which has control characters among them */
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

const char *binary_needs_seeking(struct text start)
{
    static const struct {
        size_t at;
        const char *magic;
        const char *name;
    } FORMATS[] = {
        {0, "RIFF", "WAV or AVI"}, {0, "RF64", "WAV"},   {0, "riff.", "WAV"},
        {0, "FORM", "AIFF"},       {0, ".snd", "AU"},    {0, "caff", "CAF"},
        {0, "fLaC", "FLAC"},       {0, "PK\3\4", "zip"}, {0, "\x1a\x45\xdf\xa3", "Matroska"},
        {0, "FLV\1", "FLV"},       {4, "ftyp", "MP4"},   {0, "fap ", "PAF"},
        {0, " paf", "PAF"},
    };
    /* These headers are text, and may come line by line. */
    static const char *const TEXTS[][2] = {{"NIST_1A\n", "NIST SPHERE"},
                                           {"PVF1\n", "PVF"},
                                           {"MATLAB 5.0 MAT-file", "MATLAB"},
                                           {"Extended Instrument: ", "XI"}};
    for (size_t i = 0; i < COUNT_OF(TEXTS); i++)
        if (start.size >= strlen(TEXTS[i][0]) &&
            !memcmp(start.data, TEXTS[i][0], strlen(TEXTS[i][0])))
            return TEXTS[i][1];
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        size_t size = strlen(FORMATS[i].magic);
        if (start.size > FORMATS[i].at + size &&
            !memcmp(start.data + FORMATS[i].at, FORMATS[i].magic, size) &&
            count_controls(utf8_cut(start, HEADER_BYTES)))
            return FORMATS[i].name;
    }
    return NULL;
}

bool binary_complains(struct text text)
{
    static const char *const PHRASES[] = {"not seekable", "non seekable", "non-seekable",
                                          "unseekable",   "can't seek",   "cannot seek",
                                          "Illegal seek", "not a pipe"};
    for (size_t i = 0; i < COUNT_OF(PHRASES); i++)
        if (memmem(text.data, text.size, PHRASES[i], strlen(PHRASES[i])))
            return true;
    return false;
}
