/* Starts addr2line, and reads its answers: each address, then a function and a FILE:LINE by turns.
 */
#include "symbols/addr2line.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/proc.h"

#define READ_STEP ((size_t)(16 * KIB))
#define OUTPUT_MAX ((size_t)(64 * MIB))
/* GNU's first answer gives an inlined static C++ function the name of its caller. */
#define TIMES_ASKED 2

static pid_t spawn(const char *path, const uint64_t *addresses, size_t count, int output)
{
    enum { FIXED = 3 };
    char **argv = allocate((FIXED + TIMES_ASKED * count + 1) * sizeof *argv);
    char(*words)[24] = allocate(count * sizeof *words);
    memcpy(argv, (const char *[]){"addr2line", "-afie", path}, FIXED * sizeof *argv);
    for (size_t i = 0; i < count; i++) {
        snprintf(words[i], sizeof *words, "%" PRIx64, addresses[i] - 1);
        for (size_t time = 0; time < TIMES_ASKED; time++)
            argv[FIXED + TIMES_ASKED * i + time] = words[i];
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    /* With no environment it has neither the shim nor a debuginfod server to ask. */
    pid_t pid;
    int error = posix_spawnp(&pid, argv[0], &actions, NULL, argv, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    free(words);
    free(argv);
    return error ? 0 : pid;
}

void addr2line_start(struct addr2line *run, const char *path, const uint64_t *addresses,
                     size_t count)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    *run = (struct addr2line){spawn(path, addresses, count, ends[1]), ends[0], .count = count};
    close(ends[1]);
    if (!run->pid)
        fd_close(&run->fd);
}

bool addr2line_read(struct addr2line *run)
{
    while (run->output.size < OUTPUT_MAX && poll(&(struct pollfd){run->fd, POLLIN, 0}, 1, 0) > 0) {
        ssize_t size = read(run->fd, buffer_reserve(&run->output, READ_STEP), READ_STEP);
        if (size <= 0)
            fd_close(&run->fd);
        run->output.size += (size_t)max64(size, 0);
    }
    return run->fd >= 0 && run->output.size < OUTPUT_MAX;
}

static void parse(char *text, size_t count, struct buffer *lines)
{
    size_t addresses = 0;
    for (char *end; (end = strchr(text, '\n')); text = end + 1) {
        if (starts_with(text, "0x")) {
            addresses++;
            continue;
        }
        struct text function = {text, (size_t)(end - text)};
        char *file = end + 1;
        end = strchr(file, '\n');
        const char *colon = end ? memrchr(file, ':', (size_t)(end - file)) : NULL;
        if (!colon || !addresses || addresses > TIMES_ASKED * count)
            return;
        if (addresses % TIMES_ASKED)
            continue;
        struct source_line line = {addresses / TIMES_ASKED - 1, function,
                                   .line = proc_column(colon + 1, 0)};
        if (line.line > 0 && file[0] != '?')
            line.file = (struct text){file, (size_t)(colon - file)};
        buffer_append(lines, &line, sizeof line);
    }
}

void addr2line_finish(struct addr2line *run, struct buffer *lines)
{
    /* The last answer of an output that was cut may lack its outer functions. */
    struct buffer *output = &run->output;
    while (run->fd >= 0 && output->size &&
           !strstr(buffer_string(output) + output->size - min_size(output->size, 3), "\n0x"))
        output->size--;
    fd_close(&run->fd);
    parse(buffer_string(output), run->count, lines);
}
