/* The findings: what in a run deserves attention, with its figures and what to try. */
#ifndef ANALYSIS_FINDINGS_H
#define ANALYSIS_FINDINGS_H

#include "analysis/analysis.h"

/* Fills analysis->findings from its finished accounts. Notes that become findings are removed. */
void findings_derive(struct analysis *analysis);

#endif
