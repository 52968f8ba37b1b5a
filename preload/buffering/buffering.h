/* The buffering of the program's stdout. */
#ifndef PRELOAD_BUFFERING_BUFFERING_H
#define PRELOAD_BUFFERING_BUFFERING_H

#include <stdbool.h>
#include <stdio.h>

#define PYTHON_UNBUFFERED "PYTHONUNBUFFERED"
#define PYTHON_UNBUFFERED_VALUE "benchline" /* marks it as ours */

enum buffering { BUFFERING_KEEP, BUFFERING_LINE, BUFFERING_NONE };

/* What -b says. */
enum buffering buffering_asked(void);

/* What stdout should have. KEEP also when the user has chosen with stdbuf, and when the output is
 * thrown away. */
enum buffering buffering_wanted(void);

/* Applies that to stdio and to the language runtime in this process. */
void buffering_start(void);

/* Applies it again, after freopen. */
void buffering_restart(void);

/* At exit: if this process has made many writes, tells the launcher whether the remedy may be why.
 */
void buffering_stop(void);

/* The remedies for runtimes that do not write through stdio. Each returns whether one applies. */
bool runtimes_start(enum buffering wanted);
bool fortran_start(void);

/* Whether one has applied since, to a runtime that was loaded later. */
bool runtimes_found_late(void);

/* Sees each call of isatty. True if a starting interpreter asks about stdout or stderr. */
bool python_wants_terminal(int fd);

/* Takes the files of --follow from the environment. Later calls do nothing. */
void logs_start(void);

/* Whether the stream leads to a file of --follow, and -b allows a remedy. */
bool logs_include(FILE *stream);

/* That remedy. Takes and returns what setvbuf does. */
int logs_apply(FILE *stream, char *buffer, size_t size);

#endif
