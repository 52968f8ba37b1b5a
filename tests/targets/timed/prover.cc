// C++ for --time: overloads, templates, methods, and exceptions that pass through timed functions.
#include <cstdio>
#include <stdexcept>

#define KEPT __attribute__((noinline))

static volatile long sink;

struct Guard {
    ~Guard()
    {
        sink = sink + 1;
    }
};

namespace prover
{
KEPT long check(long value)
{
    Guard guard;
    if (value % 4 == 0)
        throw std::runtime_error("a multiple of 4");
    return value;
}

KEPT long commit(long value)
{
    Guard guard;
    return check(value) + 1;
}

KEPT long commit(double value)
{
    return sink = static_cast<long>(value);
}

KEPT long commit_all(long value)
{
    return sink = value * 5;
}

template <typename T> struct Pool {
    KEPT void release(T value)
    {
        sink = sink + static_cast<long>(value);
    }
};
} // namespace prover

namespace verifier
{
KEPT long commit(long value)
{
    return sink = sink + value;
}
} // namespace verifier

int main()
{
    long sum = 0;
    long caught = 0;
    for (long i = 0; i < 100; i++) {
        try {
            sum += prover::commit(i);
        } catch (const std::runtime_error &) {
            caught++;
        }
        sum += sink + prover::commit(0.5 * static_cast<double>(i));
        sum += prover::commit_all(i);
        sum += verifier::commit(i);
        prover::Pool<long>().release(i);
        prover::Pool<float>().release(static_cast<float>(i));
    }
    std::printf("%ld %ld %ld\n", sum, caught, sink);
}
