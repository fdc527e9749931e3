// The program's allocations, by address or handle.
#pragma once

#include "cuda/books.hpp"

namespace gpuwhy::limiter {

struct Holding {
  // Shared, since virtual memory lives until its last handle and its last mapping are gone.
  std::shared_ptr<Charge> charge;
  std::size_t size = 0;
  CUcontext context = nullptr;  // null if it outlives every context
};

class Holdings {
 public:
  using Key = std::uint64_t;

  // Never destroyed, since the program frees memory as it exits.
  static Holdings& addresses();
  static Holdings& arrays();
  static Holdings& handles();

  void add(Key key, Holding holding);
  std::optional<Holding> find(Key key) const;
  std::optional<Holding> covering(Key address) const;
  void drop_context(CUcontext context);

  // Refunds what starts at `key`, if `free` succeeds. With a size, all that starts in that range.
  template <class Free>
  CUresult release(Key key, std::size_t size, const Free& free) {
    // Taken out first, since another thread may be given the same address at once.
    Items taken = take(key, size);
    if (taken.empty()) return free();
    const Books::Change change(taken.begin()->second.charge->books);
    const CUresult result = free();
    if (result != CUDA_SUCCESS) {
      for (auto& [start, holding] : taken) add(start, std::move(holding));
    }
    taken.clear();
    return result;
  }

 private:
  using Items = std::multimap<Key, Holding>;
  Items take(Key key, std::size_t size);

  mutable std::mutex mutex_;
  Items items_;
};

}  // namespace gpuwhy::limiter
