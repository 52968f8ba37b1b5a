/* Caveats about a recording. A note replaces the earlier one with its code. */
#ifndef ANALYSIS_FINDINGS_NOTES_H
#define ANALYSIS_FINDINGS_NOTES_H

#include "analysis/analysis.h"

void notes_set(struct analysis *analysis, struct text code, struct text text);
void notes_add(struct analysis *analysis, enum note_code code, const char *format, ...)
    PRINTF_LIKE(3);

/* Adds those that only the finished analysis can give. */
void notes_derive(struct analysis *analysis);

#endif
