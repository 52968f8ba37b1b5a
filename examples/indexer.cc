/* An indexer that has become slower by a change of container type. The Makefile builds it twice,
 * as indexer and, with the old type, as indexer_old. One command names the function:
 *
 *     benchline --profile --baseline build/examples/indexer_old build/examples/indexer */
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <map>
#include <unordered_map>
#include <vector>

#ifdef OLD
using Index = std::unordered_map<uint32_t, uint32_t>;
#else
using Index = std::map<uint32_t, uint32_t>;
#endif

static std::vector<uint32_t> read_terms(uint32_t seed)
{
    std::vector<uint32_t> terms(400000);
    for (uint32_t &term : terms) {
        seed = seed * 1664525 + 1013904223;
        term = seed >> 18;
    }
    return terms;
}

static size_t index_terms(const std::vector<uint32_t> &terms)
{
    Index index;
    for (uint32_t term : terms)
        index[term]++;
    return index.size();
}

static uint32_t median_term(std::vector<uint32_t> terms)
{
    std::sort(terms.begin(), terms.end());
    return terms[terms.size() / 2];
}

int main()
{
    uint64_t checksum = 0;
    for (uint32_t document = 0; document < 10; document++) {
        std::vector<uint32_t> terms = read_terms(document);
        checksum += index_terms(terms) + median_term(terms);
    }
    printf("checksum %llu\n", (unsigned long long)checksum);
}
