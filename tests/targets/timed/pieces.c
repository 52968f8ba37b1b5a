/* Functions that gcc splits or clones at -O2. */
#include <stdio.h>
#include <stdlib.h>

static volatile long sink;

static __attribute__((cold, noinline)) void complain(long value)
{
    printf("rare %ld\n", value);
}

/* Its rare branch becomes with_cold.cold. */
__attribute__((noinline)) void with_cold(long value)
{
    if (value % 25 == 0) {
        complain(value);
        sink += value;
        complain(sink);
    }
    sink++;
}

/* All after the test becomes with_part.part.0, which it jumps to. */
void with_part(long value)
{
    if (__builtin_expect(value % 2, 1))
        return;
    for (int i = 0; i < 3; i++) {
        printf("%ld %d\n", value, i);
        printf("%ld %ld\n", sink, value * i);
        printf("%ld %ld\n", sink + 1, value * i);
        printf("%ld %ld\n", sink + 2, value * i);
    }
}

__attribute__((target_clones("avx2", "default"))) long with_clones(long value)
{
    return sink = value * 7;
}

static inline long inlined(long value)
{
    return value + 1;
}

void never_called(void)
{
    sink = 1;
}

int main(int count, char **words)
{
    void (*volatile whole)(long) = with_part;
    for (long i = 0; i < 100; i++) {
        with_cold(i);
        whole(i);
        sink += with_clones(inlined(i));
    }
    if (count > 1) /* for the partial inlining */
        with_part(strtol(words[1], NULL, 10));
    return 0;
}
