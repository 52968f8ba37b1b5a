/* --report: the summary of saved timelines. */
#include <unistd.h>

#include "modes/loading.h"
#include "views/text/summary.h"

int report_main(const struct options *options)
{
    struct loading loading;
    int status = loading_start(&loading, options, options->operands, options->operand_count, true);
    if (status)
        return status;
    for (size_t i = 0; i < options->operand_count; i++)
        if (!loading_read(&loading, options->operands[i]))
            return loading_finish(&loading, NULL, STATUS_UNREADABLE);

    struct runs runs = loading_runs(&loading);
    struct style style = style_for(STDOUT_FILENO);
    if (runs.count > 1 && !options->timeline)
        ranks_write(&loading.text.buffer, runs, &style);
    else if (!options->timeline)
        summary_write(&loading.text.buffer, runs.items[0], &style);
    return loading_finish(&loading, NULL, 0);
}
