/* gfortran buffers stdout only when it is a regular file. Where WIRE_ENV_FORTRAN has not switched
 * that off, because stdin is a file too, each write statement on stdout is followed by a flush. */
#include "common/sys.h"
#include "preload/buffering/buffering.h"
#include "preload/core/redirect.h"
#include "preload/core/shim.h"
#include "preload/core/symbols.h"

#define STDOUT_UNIT 6

/* The start of libgfortran's st_parameter_common. */
struct statement {
    int32_t flags;
    int32_t unit;
};

static void (*begin_write)(struct statement *);
static void (*end_write)(struct statement *);
static void (*flush_unit)(const int32_t *);

/* A derived type's own output runs inside the statement that prints it, which holds the unit's
 * lock. */
static PER_THREAD int depth;

static void on_begin(struct statement *statement)
{
    depth++;
    begin_write(statement);
}

static void on_end(struct statement *statement)
{
    int32_t unit = statement->unit;
    end_write(statement);
    if (!--depth && unit == STDOUT_UNIT && buffering_wanted() != BUFFERING_KEEP)
        flush_unit(&unit);
}

void fortran_start(void)
{
    static const struct redirection HOOKED[] = {
        {"_gfortran_st_write", on_begin, (void **)&begin_write},
        {"_gfortran_st_write_done", on_end, (void **)&end_write},
    };
    struct definition flush = symbols_next("_gfortran_flush_i4", NULL);
    flush_unit = flush.address;
    if (flush_unit && !environment_get(environ, WIRE_ENV_FORTRAN) &&
        sys_fd_is_regular(STDOUT_FILENO))
        redirect_imports(HOOKED, COUNT_OF(HOOKED));
}
