/* The table of note codes as data. */
#include "timeline/note_codes.h"

#define NOTE_KIND(id, ...) {__VA_ARGS__},
const struct note_kind NOTE_KINDS[NOTE_CODE_COUNT] = {NOTE_CODES(NOTE_KIND)};

const struct note_kind *note_kind_of(struct text code)
{
    for (size_t i = 0; i < NOTE_CODE_COUNT; i++)
        if (text_is(code, NOTE_KINDS[i].code))
            return &NOTE_KINDS[i];
    return NULL;
}
