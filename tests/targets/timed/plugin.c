/* A library with a function that it does not export, and calls first from its constructor. */
#ifndef FACTOR
#define FACTOR 3
#endif

static volatile long sum;

static __attribute__((noinline)) void plugin_step(long value)
{
    sum += value * FACTOR;
}

__attribute__((constructor)) static void start(void)
{
    plugin_step(1);
}

long plugin_run(long count)
{
    for (long i = 0; i < count; i++)
        plugin_step(i);
    return sum;
}
