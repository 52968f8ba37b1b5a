/* The findings: what in a run deserves attention, with its figures and what to try. */
#ifndef ANALYSIS_FINDINGS_FINDINGS_H
#define ANALYSIS_FINDINGS_FINDINGS_H

#include "analysis/analysis.h"

/* Fills analysis->findings from its finished accounts. Notes that become findings are removed. */
void findings_derive(struct analysis *analysis);

/* A stall that is shorter makes no finding. */
#define INTERVAL_NS (3 * SECOND)

/* For the files that derive them. */
#define NOTICEABLE_SHARE 0.01
void findings_add(struct analysis *analysis, const char *code, const char *format, ...)
    PRINTF_LIKE(3);
void findings_on_gpu(struct analysis *analysis);
void findings_on_memory(struct analysis *analysis);

/* Removes a note and hands over its text, or returns NULL. */
char *findings_take_note(struct analysis *analysis, enum note_code code);

#endif
