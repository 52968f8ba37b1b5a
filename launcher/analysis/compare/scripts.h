/* A Python function is known by its file too, but the sides may run old.py and new.py. */
#ifndef ANALYSIS_COMPARE_SCRIPTS_H
#define ANALYSIS_COMPARE_SCRIPTS_H

#include "analysis/runs.h"

/* If the sides' main scripts differ in name, weighs their functions again as those of __main__. */
void scripts_match(const struct runs *sides, size_t count);

#endif
