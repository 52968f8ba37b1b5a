/* Writes and parses the items. */
#include "timeline/weighted.h"

#include <ctype.h>

#define DIGITS_MAX 18
#define STACK_BYTES_MAX 2048

struct text_list weighted_write(struct weighted_list *storage, const struct weights *stacks)
{
    weights_each(weight, stacks)
    {
        size_t start = storage->bytes.size;
        buffer_put(&storage->bytes, map_key(weight));
        buffer_putc(&storage->bytes, ' ');
        buffer_int(&storage->bytes, *weight);
        struct text item = {NULL, storage->bytes.size - start};
        buffer_append(&storage->items, &item, sizeof item);
    }
    const char *next = storage->bytes.data; /* which moves no more */
    buffer_each (struct text, item, &storage->items) {
        item->data = next;
        next += item->size;
    }
    return (struct text_list){BUFFER_ITEMS(&storage->items, struct text), stacks->by_key.count};
}

void weighted_list_free(struct weighted_list *storage)
{
    buffer_free(&storage->bytes);
    buffer_free(&storage->items);
}

int64_t weighted_pop(struct text *stack)
{
    size_t start = stack->size;
    while (start && stack->size - start < DIGITS_MAX &&
           isdigit((unsigned char)stack->data[start - 1]))
        start--;
    int64_t number = start < stack->size ? 0 : ABSENT;
    for (size_t at = start; at < stack->size; at++)
        number = number * 10 + (stack->data[at] - '0');
    stack->size = start ? start - 1 : 0; /* less the separator */
    return number;
}

void weighted_read(struct weights *stacks, struct text_list list, double share, size_t limit)
{
    for (size_t i = 0; i < list.count; i++) {
        struct text stack = list.items[i];
        int64_t weight = weighted_pop(&stack);
        if (weight != ABSENT && stack.data[stack.size] == ' ' && stack.size <= STACK_BYTES_MAX)
            weights_add(stacks, stack, round64(share * (double)weight), limit);
    }
}
