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

/* Whether that applies to a stream on this descriptor, by where it leads. */
bool buffering_reaches(int fd);

/* What stdout should have. KEEP where -b does not reach it, and where the user has chosen with
 * stdbuf. It changes when the program redirects its stdout. */
enum buffering buffering_wanted(void);

/* Applies that to stdio and to the language runtime in this process. */
void buffering_start(void);

/* Applies it again, after freopen. */
void buffering_restart(void);

/* In the child of a fork. */
void buffering_after_fork(void);

/* The remedies for runtimes that do not write through stdio. */
void runtimes_start(enum buffering wanted);
void fortran_start(void);

/* Sees each call of isatty. True if a starting interpreter asks about stdout or stderr. */
bool python_wants_terminal(int fd);

/* Makes Python's sys.stdout.buffer write each line at once. Called with the GIL, once for each
 * start of the interpreter. */
void python_replace_methods(void);

/* Whether the stream leads to a file of --follow, and -b allows a remedy. */
bool logs_include(FILE *stream);

/* That remedy. Takes and returns what setvbuf does. */
int logs_apply(FILE *stream, char *buffer, size_t size);

#endif
