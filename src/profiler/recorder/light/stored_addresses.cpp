#include "profiler/recorder/light/stored_addresses.hpp"

#include <fcntl.h>

#include <algorithm>
#include <span>
#include <utility>

#include "base/strings.hpp"
#include "profiler/recorder/libraries.hpp"
#include "profiler/recorder/mappings.hpp"

namespace gpuwhy::recorder {
namespace {

// Only a program's own arrays make a segment larger than twice this, and they lie in its middle.
constexpr Address kSearchedEnd = 128 << 20;
// Work that finds nothing changed is followed by a rest this many times as long.
constexpr Nanos kRestAfterRound = 25;
// After a library's search, that doubles each time, this often.
constexpr int kMostLongerRests = 5;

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
  const Nanos start = monotonic_now();
  if (replacements.empty() || start < next_round_) return;
  const Descriptor page_states(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  Nanos idle_work = 0;
  any_library([&](const dl_phdr_info& library) {
    const Nanos before = monotonic_now();
    if (!visit(library, page_states, replacements)) idle_work += monotonic_now() - before;
    return false;
  });
  next_round_ = start + kRestAfterRound * idle_work;
}

// Returns whether it had changed. A library that starts up writes to pages that it had not before.
bool StoredAddresses::visit(const dl_phdr_info& library, const Descriptor& page_states,
                            const Replacements& replacements) {
  if (base_name(library.dlpi_name).starts_with("libcupti") || holds_code_of(library, replacements))
    return false;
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
  Library& known = libraries_[library.dlpi_addr];
  bool has_changed = std::exchange(known.written_bytes, bytes) != bytes;
  const Nanos start = monotonic_now();
  if (!has_changed && start < known.next_search) return false;
  // It may have been loaded since they were read.
  permissions_.clear();
  for (const Span& span : written) has_changed = search(library, span, replacements) || has_changed;
  // It may still be starting up, and XLA looks each function up only as it first calls it.
  known.fruitless_searches =
      has_changed ? 0 : std::min(known.fruitless_searches + 1, kMostLongerRests);
  const Nanos rest = has_changed ? 0 : kRestAfterRound << known.fruitless_searches;
  known.next_search = start + rest * (monotonic_now() - start);
  return has_changed;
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
