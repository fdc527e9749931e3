#include "profiler/recorder/light/stored_addresses.hpp"

#include <fcntl.h>

#include <algorithm>
#include <span>

#include "base/strings.hpp"
#include "profiler/recorder/libraries.hpp"
#include "profiler/recorder/mappings.hpp"

namespace gpuwhy::recorder {
namespace {

// Only a program's own arrays make a segment larger than twice this, and they lie in its middle.
constexpr Address kSearchedEnd = 128 << 20;

// Not the clock's time, which a busy host stretches, and with it every rest.
Nanos thread_cpu_time() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

bool holds_code_of(const dl_phdr_info& library, const StoredAddresses::Replacements& replacements) {
  return std::ranges::any_of(std::span(library.dlpi_phdr, library.dlpi_phnum), [&](auto& segment) {
    const auto holds = [&](Address function) {
      return function - (library.dlpi_addr + segment.p_vaddr) < segment.p_memsz;
    };
    return segment.p_type == PT_LOAD && std::ranges::any_of(replacements, [&](const auto& one) {
             return holds(one.first) || holds(one.second);
           });
  });
}

}  // namespace

void StoredAddresses::replace(const Replacements& replacements) {
  if (replacements.empty() || !schedule_.start_round(monotonic_now())) return;
  const Nanos start = thread_cpu_time();
  const Descriptor page_states(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  any_library([&](const dl_phdr_info& library) {
    visit(library, page_states, replacements);
    return false;
  });
  schedule_.end_round(thread_cpu_time() - start);
}

void StoredAddresses::visit(const dl_phdr_info& library, const Descriptor& page_states,
                            const Replacements& replacements) {
  if (base_name(library.dlpi_name).starts_with("libcupti") || holds_code_of(library, replacements))
    return;
  std::vector<Span> written;
  for (const Elf64_Phdr& segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    const Address start = library.dlpi_addr + segment.p_vaddr;
    const Address end = start + segment.p_memsz;
    const Address middle = std::min(start + kSearchedEnd, end);
    add_written({start, middle}, page_states, written);
    add_written({std::max(middle, end - kSearchedEnd), end}, page_states, written);
  }
  Address bytes = 0;
  for (const Span& span : written) bytes += span.to - span.from;
  schedule_.visit(library.dlpi_addr, bytes, [&] {
    const Nanos start = thread_cpu_time();
    // It may have been loaded since they were read.
    permissions_.clear();
    bool has_found = false;
    for (const Span& span : written) has_found = search(library, span, replacements) || has_found;
    return SearchSchedule::Search{has_found, thread_cpu_time() - start};
  });
}

// Most of a large library's data is still its file's, or has never been touched.
void StoredAddresses::add_written(Span span, const Descriptor& page_states,
                                  std::vector<Span>& written) {
  constexpr std::uint64_t kPresent = 1ULL << 63, kSwapped = 1ULL << 62, kOfFile = 1ULL << 61;
  if (span.from >= span.to) return;
  const Address page = getpagesize();
  const Address first = span.from / page;
  // Pages that the kernel says nothing of count as written.
  std::vector<std::uint64_t> states((span.to - 1) / page + 1 - first, kPresent);
  [[maybe_unused]] const ssize_t read =
      pread(page_states.get(), states.data(), states.size() * sizeof states[0],
            static_cast<off_t>(first * sizeof states[0]));
  const auto is_written = [&](std::uint64_t state) {
    return (state & (kPresent | kSwapped)) != 0 && (state & kOfFile) == 0;
  };
  const auto address_of = [&](auto state) { return (first + (state - states.begin())) * page; };
  for (auto start = std::ranges::find_if(states, is_written); start != states.end();) {
    const auto end = std::find_if_not(start, states.end(), is_written);
    written.push_back({std::max(span.from, address_of(start)), std::min(span.to, address_of(end))});
    start = std::find_if(end, states.end(), is_written);
  }
}

bool StoredAddresses::search(const dl_phdr_info& library, Span span,
                             const Replacements& replacements) {
  constexpr Address kWord = sizeof(Address), kPiece = 128 << 10;
  const Address lowest = replacements.begin()->first;
  const Address spread = replacements.rbegin()->first - lowest;
  words_.resize(kPiece / kWord);
  bool has_replaced = false;
  for (Address from = span.from + -span.from % kWord; from < span.to; from += kPiece) {
    const std::size_t bytes = read_memory(from, words_.data(), std::min(span.to - from, kPiece));
    for (std::size_t i = 0; i < bytes / kWord; ++i) {
      if (words_[i] - lowest > spread || !replacements.contains(words_[i])) continue;
      const Address slot = from + i * kWord;
      // Anything else is still being loaded, or was protected by the program.
      const bool sealed = is_sealed(library, slot);
      if (has_permissions(slot, sealed ? "r--p" : "rw-p") &&
          write_slot(slot, replacements.at(words_[i]), sealed, words_[i]))
        has_replaced = true;
    }
  }
  return has_replaced;
}

bool StoredAddresses::has_permissions(Address place, std::string_view wanted) {
  if (permissions_.empty()) permissions_ = mapping_permissions();
  const auto mapping = permissions_.upper_bound(place);
  return mapping != permissions_.end() && mapping->second == wanted;
}

}  // namespace gpuwhy::recorder
