/* Works through batches of the sizes given in MiB, and may trim after each:
 *
 *     batches trim 256 256 256      what is released is needed again at once
 *     batches trim 512 16 16        it is not
 *     batches keep 256 256 256      no trims */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "benchline.h"

#define ITEM_BYTES 32768

struct item {
    struct item *next;
    char data[ITEM_BYTES - 16];
};

/* Each batch leaves a result behind its items, so glibc cannot shrink the heap by itself. */
static struct item *results;

static void push(struct item **list)
{
    struct item *item = malloc(sizeof *item);
    if (!item)
        exit(1);
    memset(item->data, 1, sizeof item->data);
    item->next = *list;
    *list = item;
}

static void run_batch(long mib)
{
    struct item *items = NULL;
    for (long i = 0; i < mib * (1 << 20) / ITEM_BYTES; i++)
        push(&items);
    push(&results);
    while (items) {
        struct item *next = items->next;
        free(items);
        items = next;
    }
}

static void after_batch(void)
{
    malloc_trim(0);
}

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        benchline_begin(i == 2 ? "first" : "later");
        run_batch(strtol(argv[i], NULL, 10));
        benchline_end();
        if (!strcmp(argv[1], "trim"))
            after_batch();
    }
    puts(results ? "done" : "usage: batches trim|keep MIB...");
    return 0;
}
