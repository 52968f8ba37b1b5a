/* Makes Python's sys.stdout.buffer write each line at once. */
#ifndef PRELOAD_BUFFERING_PYTHON_WRITER_H
#define PRELOAD_BUFFERING_PYTHON_WRITER_H

/* Called with the GIL, once for each start of the interpreter. */
void python_replace_methods(void);

#endif
