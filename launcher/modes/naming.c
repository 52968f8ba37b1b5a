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

int64_t naming_rank(void)
{
    /* Innermost launcher first: torchrun runs under mpirun or srun, and mpirun under Slurm. */
    static const char *const NAMES[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK",    "PMIX_RANK",
                                        "MV2_COMM_WORLD_RANK",  "PALS_RANKID", "RANK",
                                        "SLURM_PROCID"};
    const char *value =
        getenv("TORCHELASTIC_RUN_ID") || getenv("LOCAL_RANK") ? getenv("RANK") : NULL;
    for (size_t i = 0; i < COUNT_OF(NAMES) && (!value || proc_column(value, 0) == ABSENT); i++)
        value = getenv(NAMES[i]);
    return value ? or_zero(proc_column(value, 0)) : 0;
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
