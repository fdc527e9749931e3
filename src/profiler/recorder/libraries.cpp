#include "profiler/recorder/libraries.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <span>

#include "base/injected.hpp"

namespace gpuwhy::recorder {
namespace {

Address page_of(Address place) { return place & ~static_cast<Address>(getpagesize() - 1); }

}  // namespace

// A child that was forked during the walk would inherit the loader's list locked, for ever.
bool any_library(std::function<bool(const dl_phdr_info&)> matches) {
  static std::mutex& walking = *[] {
    static auto* mutex = new std::mutex;
    pthread_atfork([] { mutex->lock(); }, [] { mutex->unlock(); }, [] { mutex->unlock(); });
    return mutex;
  }();
  const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* data) {
    bool is_found = false;
    shielded([&] { is_found = (*static_cast<decltype(&matches)>(data))(*object); });
    return is_found ? 1 : 0;
  };
  const std::lock_guard lock(walking);
  return dl_iterate_phdr(visit, &matches) != 0;
}

bool is_sealed(const dl_phdr_info& library, Address place) {
  return std::ranges::any_of(std::span(library.dlpi_phdr, library.dlpi_phnum), [&](auto& segment) {
    const Address start = library.dlpi_addr + segment.p_vaddr;
    return segment.p_type == PT_GNU_RELRO && place >= page_of(start) &&
           place < page_of(start + segment.p_memsz);
  });
}

bool write_slot(Address slot, Address value, bool sealed, std::optional<Address> expected) {
  void* page = reinterpret_cast<void*>(page_of(slot));
  if (sealed && mprotect(page, getpagesize(), PROT_READ | PROT_WRITE) != 0) return false;
  const std::atomic_ref stored(*reinterpret_cast<Address*>(slot));
  Address before = expected.value_or(stored);
  const bool is_written = stored.compare_exchange_strong(before, value);
  if (sealed) mprotect(page, getpagesize(), PROT_READ);
  return is_written;
}

}  // namespace gpuwhy::recorder
