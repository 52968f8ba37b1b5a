/* A prover with no timing code and no marks, which has become slower. With the argument "after", it
 * rebuilds a table for every commitment. One command finds the stage:
 *
 *     benchline --time witness --time ntt --time commit --time build_table \
 *         --baseline 'build/examples/stages before' build/examples/stages after */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define STAGE static __attribute__((noinline)) /* as a stage of real size would be */
#define SIZE (1 << 18)
#define PROOFS 8
#define PRIME 2013265921

static uint64_t values[SIZE];
static uint64_t table[SIZE];

STAGE void witness(uint64_t seed)
{
    for (size_t i = 0; i < SIZE; i++)
        values[i] = seed = (seed * seed + i) % PRIME;
}

STAGE void ntt(void)
{
    for (size_t half = 1; half < SIZE; half *= 2) {
        for (size_t i = 0; i < SIZE; i = (i + half + 1) & ~half) {
            uint64_t product = values[i + half] * (i + 1) % PRIME;
            values[i + half] = (values[i] + PRIME - product) % PRIME;
            values[i] = (values[i] + product) % PRIME;
        }
    }
}

STAGE void build_table(void)
{
    for (size_t i = 0; i < SIZE; i++) {
        table[i] = i;
        for (int squarings = 0; squarings < 24; squarings++)
            table[i] = table[i] * table[i] % PRIME;
    }
}

STAGE uint64_t commit(int keeps_table)
{
    if (!keeps_table || !table[1])
        build_table();
    uint64_t sum = 0;
    for (size_t i = 0; i < SIZE; i++)
        sum = (sum + values[i] * table[i]) % PRIME;
    return sum;
}

int main(int argc, char **argv)
{
    int after = argc > 1 && !strcmp(argv[1], "after");
    uint64_t proof = 1;
    for (int i = 0; i < PROOFS; i++) {
        witness(proof);
        ntt();
        proof = commit(!after);
    }
    printf("proof %llx\n", (unsigned long long)proof);
    return 0;
}
