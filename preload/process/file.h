/* The launcher's pipe, where it stands for a file. */
#ifndef PRELOAD_PROCESS_FILE_H
#define PRELOAD_PROCESS_FILE_H

#include <stdbool.h>

bool file_is_behind(int fd);

#endif
