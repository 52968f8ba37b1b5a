/* The buffering of the program's stdout. */
#ifndef PRELOAD_BUFFERING_BUFFERING_H
#define PRELOAD_BUFFERING_BUFFERING_H

#include <stdbool.h>

enum buffering { BUFFERING_KEEP, BUFFERING_LINE, BUFFERING_NONE };

/* What stdout should have. KEEP also when the user has chosen with stdbuf, and when the output is
 * thrown away. */
enum buffering buffering_wanted(void);

/* Applies that to stdio and to the language runtime in this process. */
void buffering_start(void);

/* At exit: if this process has made many writes, tells the launcher whether the remedy may be why.
 */
void buffering_stop(void);

/* The remedies for runtimes that do not write through stdio. Each returns whether one applies. */
bool runtimes_start(enum buffering wanted);
bool fortran_start(void);

#endif
