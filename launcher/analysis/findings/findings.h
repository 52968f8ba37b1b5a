/* The findings: what in a run deserves attention, with its figures and what to try. */
#ifndef ANALYSIS_FINDINGS_FINDINGS_H
#define ANALYSIS_FINDINGS_FINDINGS_H

#include "analysis/analysis.h"

/* Call it once, after analysis_finish. It changes only the findings and the notes: it adds the
 * notes that follow from the figures, and removes those that become findings. */
void findings_derive(struct analysis *analysis);

/* A finding's text may end with this and a command, which the views then set apart. */
#define FINDING_COMMAND " Check it: "

/* That command. It is empty if there is none. */
struct text finding_command(const char *text);

/* Whether a note changes nothing in how the summary is to be read. Only the exports have those. */
bool note_is_minor(const struct analysis *analysis, const struct note *note);

/* The rest is for the rules. Each reads a const analysis, and gives its results to these. */
struct findings;
void findings_add(struct findings *findings, const char *code, const char *format, ...)
    PRINTF_LIKE(3);
void findings_note(struct findings *findings, enum note_code code, const char *format, ...)
    PRINTF_LIKE(3);

/* Removes a note and returns its text, which the caller frees. NULL if there is none. */
char *findings_take_note(struct findings *findings, enum note_code code);

#define NOTICEABLE_SHARE 0.01 /* of the run's length */

void findings_add_notes(struct findings *findings, const struct analysis *analysis);
void findings_on_gpu(struct findings *findings, const struct analysis *analysis);
void findings_on_memory(struct findings *findings, const struct analysis *analysis);

#endif
