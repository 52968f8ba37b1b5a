/* Placeholders, and the default name of a timeline. */
#include "modes/naming.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/proc.h"

#define COMMAND_CHARACTERS 40
#define NAME_ATTEMPTS 100

/* Innermost first: mpirun runs under Flux or Slurm, and Flux may itself be started through PMIx. */
static const struct launcher {
    const char *rank;
    const char *tasks;
} LAUNCHERS[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
    {"PALS_RANKID", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}, /* srun sets that; a batch script is one task */
};

static int64_t number_in(const char *variable)
{
    const char *value = getenv(variable);
    return value ? proc_column(value, 0) : ABSENT;
}

/* A count that is not given is the least that has room for the rank. */
static int64_t last_rank(int64_t rank, const char *count_variable)
{
    return max64(rank, or_zero(number_in(count_variable)) - 1);
}

/* RANK comes either from a tool inside the launcher's task, or from the script that called the
 * launcher, and is then the same in all tasks. It counts only on a sign of the former: torchrun's
 * own variable, a launcher with a single task, or more workers than tasks, as under DeepSpeed. */
static bool rank_is_from_inside(int64_t rank, int64_t last_task)
{
    return getenv("TORCHELASTIC_RUN_ID") || !last_task ||
           (getenv("LOCAL_RANK") && last_rank(rank, "WORLD_SIZE") > last_task);
}

int64_t naming_rank(void)
{
    int64_t task = ABSENT;
    int64_t last_task = 0;
    for (size_t i = 0; i < COUNT_OF(LAUNCHERS) && task == ABSENT; i++)
        if ((task = number_in(LAUNCHERS[i].rank)) != ABSENT)
            last_task = last_rank(task, LAUNCHERS[i].tasks);
    int64_t rank = number_in("RANK");
    return rank != ABSENT && rank_is_from_inside(rank, last_task) ? rank : or_zero(task);
}

char *naming_expand(const char *pattern)
{
    struct buffer path = {0};
    struct utsname system;
    for (const char *c = pattern; *c; c++) {
        if (*c != '%' || *++c == '%') {
            buffer_putc(&path, *c);
        } else if (*c == 'p' || *c == 'r') {
            buffer_int(&path, *c == 'p' ? getpid() : naming_rank());
        } else if (*c == 'h' && uname(&system) == 0) {
            buffer_puts(&path, system.nodename);
        } else {
            complain(
                "bad placeholder '%%%.1s' in %s: use %%p, %%h, %%r, or %%%% for a percent sign", c,
                pattern);
            buffer_free(&path);
            return NULL;
        }
    }
    return buffer_string(&path);
}

char *naming_escape(const char *path)
{
    struct buffer pattern = {0};
    for (const char *c = path; *c; c++) {
        if (*c == '%')
            buffer_putc(&pattern, '%');
        buffer_putc(&pattern, *c);
    }
    return buffer_string(&pattern);
}

static void put_stem(struct buffer *out, const char *command)
{
    const char *name = basename(command);
    buffer_puts(out, "benchline-");
    for (size_t i = 0; name[i] && i < COMMAND_CHARACTERS; i++)
        buffer_putc(out, (char)(isalnum((unsigned char)name[i]) || strchr("._-+", name[i]) ? name[i]
                                                                                           : '_'));
    time_t now = time(NULL);
    struct tm local;
    char date[32] = "";
    if (localtime_r(&now, &local))
        strftime(date, sizeof date, "%Y%m%d-%H%M%S", &local);
    buffer_printf(out, "-%s-%d", date, getpid());
}

/* Tries names until `create` succeeds. Returns that name, or NULL with errno set. */
static char *create_default(const char *command, const char *extension,
                            bool (*create)(void *context, const char *path), void *context)
{
    const char *folders[] = {"", getenv("TMPDIR"), "/tmp", "/var/tmp"};
    struct buffer path = {0};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        /* Hosts that share a folder can have the same pid in the same second. */
        for (int attempt = 0; folders[i] && attempt < NAME_ATTEMPTS; attempt++) {
            path.size = 0;
            buffer_printf(&path, "%s%s", folders[i], folders[i][0] ? "/" : "");
            put_stem(&path, command);
            if (attempt)
                buffer_printf(&path, "-%d", attempt);
            buffer_puts(&path, extension);
            if (create(context, buffer_string(&path)))
                return path.data;
            if (errno != EEXIST)
                break;
        }
    }
    buffer_free(&path);
    return NULL;
}

static bool create_file(void *output, const char *path)
{
    return output_open(output, path, OUTPUT_NEW);
}

static bool create_folder(void *unused, const char *path)
{
    (void)unused;
    return mkdir(path, 0777) == 0;
}

void naming_open_default(struct output *output, const char *command)
{
    char *path = create_default(command, ".jsonl", create_file, output);
    if (!path)
        complain("cannot write a timeline here or in a temporary folder (%s); running without one",
                 strerror(errno));
    free(path);
}

char *naming_make_folder(const char *command)
{
    char *path = create_default(command, "", create_folder, NULL);
    if (!path)
        complain("cannot make a folder for the runs, here or in a temporary folder: %s",
                 strerror(errno));
    return path;
}
