/* Each side starts as the options of a plain run, and differs from them in one thing. */
#include "modes/series/sides.h"

#include <stdlib.h>

static char *keep(struct sides *sides, struct buffer *text)
{
    char *kept = pool_copy(&sides->pool, text->data, text->size);
    buffer_free(text);
    return kept;
}

/* ${NAME} is left to the shell, which finds the same value in the environment. */
static char *substitute(struct sides *sides, const char *word, struct text name, struct text value)
{
    struct buffer out = {0};
    for (const char *at = word; *at; at++) {
        if (*at == '{' && !strncmp(at + 1, name.data, name.size) && at[name.size + 1] == '}' &&
            (at == word || at[-1] != '$')) {
            buffer_put(&out, value);
            at += name.size + 1;
        } else {
            buffer_putc(&out, *at);
        }
    }
    return keep(sides, &out);
}

static void set_value(struct sides *sides, struct options *run, struct text name, struct text value)
{
    char **words = pool_allocate(&sides->pool, (run->operand_count + 1) * sizeof *words);
    for (size_t i = 0; i < run->operand_count; i++)
        words[i] = substitute(sides, run->operands[i], name, value);
    run->operands = words;
    if (run->prepare)
        run->prepare = substitute(sides, run->prepare, name, value);
    struct buffer setting = {0};
    buffer_printf(&setting, "%.*s=%.*s", TEXT_ARGS(name), TEXT_ARGS(value));
    run->each = keep(sides, &setting);
}

static void set_values(struct sides *sides, const char *each)
{
    struct text name = {each, strcspn(each, "=")};
    struct text value = name;
    for (size_t i = 0; i < sides->count; i++) {
        value.data += value.size + 1;
        value.size = strcspn(value.data, ",");
        set_value(sides, &sides->items[i], name, value);
    }
}

void sides_init(struct sides *sides, const struct options *options)
{
    size_t count = options_count_sides(options);
    *sides = (struct sides){allocate(count * sizeof *sides->items), .count = count};
    for (size_t i = 0; i < count; i++) {
        struct options *run = &sides->items[i];
        *run = *options;
        run->mode = MODE_RUN;
        run->quiet = true;
        memset(run->exports, 0, sizeof run->exports);
        if (!i)
            run->what_if = UNKNOWN_CHOICE;
        if (i < BUFFER_COUNT(&options->baselines, struct words))
            run->operands = BUFFER_ITEMS(&options->baselines, struct words)[i].items;
    }
    if (options->each)
        set_values(sides, options->each);
}

void side_enter(const struct options *side)
{
    const char *setting = side->each;
    if (!setting)
        return;
    char *name = text_copy((struct text){setting, strcspn(setting, "=")});
    setenv(name, setting + strlen(name) + 1, 1);
    free(name);
}

void sides_free(struct sides *sides)
{
    free(sides->items);
    pool_free(&sides->pool);
}
