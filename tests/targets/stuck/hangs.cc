// Two threads that each hold the mutex that the other wants.
#include <atomic>
#include <mutex>
#include <thread>

namespace bank
{
std::atomic<int> holding;

struct Account {
    std::mutex mutex;

    void transfer(Account &to)
    {
        std::lock_guard<std::mutex> own(mutex);
        for (holding++; holding < 2;)
            std::this_thread::yield();
        std::lock_guard<std::mutex> other(to.mutex); // transfer
        holding--;
    }
};
} // namespace bank

int main()
{
    bank::Account a, b;
    std::thread one([&] { a.transfer(b); });
    std::thread two([&] { b.transfer(a); });
    one.join(); // join
    two.join();
}
