// A Google Benchmark whose one result is $COST microseconds. It sets that figure itself, so that
// the test does not depend on the machine's load.
#include <benchmark/benchmark.h>

#include <cstdlib>

static void BM_Work(benchmark::State &state)
{
    for (auto _ : state)
        state.SetIterationTime(std::atof(std::getenv("COST")) * 1e-6);
}

BENCHMARK(BM_Work)->UseManualTime()->MinTime(0.01);
BENCHMARK_MAIN();
