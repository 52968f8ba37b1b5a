// A trim from a template's method, by way of the standard library.
#include <malloc.h>

#include <functional>

namespace prover
{
template <typename T> struct Pool {
    T released = 0;
    __attribute__((noinline)) void release(const T &times)
    {
        released += times * malloc_trim(0); // release
    }
};
} // namespace prover

int main()
{
    prover::Pool<long> pool;
    std::function<void()> later = [&] { pool.release(2); };
    later();
    return pool.released < 0;
}
