#include "profiler/recorder/light/stored_addresses.hpp"

#include <fcntl.h>

#include <algorithm>
#include <span>
#include <vector>

#include "base/files.hpp"
#include "base/strings.hpp"
#include "profiler/recorder/libraries.hpp"
#include "profiler/recorder/mappings.hpp"

namespace gpuwhy::recorder {
namespace {

// Only a program's own arrays make a segment larger than twice this, and they lie in its middle.
constexpr Address kSearchedEnd = 128 << 20;

bool holds_code_of(const dl_phdr_info& library, const std::map<Address, Address>& replacements) {
  return std::ranges::any_of(std::span(library.dlpi_phdr, library.dlpi_phnum), [&](auto& segment) {
    const auto holds = [&](Address function) {
      return function - (library.dlpi_addr + segment.p_vaddr) < segment.p_memsz;
    };
    return segment.p_type == PT_LOAD && std::ranges::any_of(replacements, [&](const auto& one) {
             return holds(one.first) || holds(one.second);
           });
  });
}

class AddressSearch {
 public:
  explicit AddressSearch(const std::map<Address, Address>& replacements) : replacements_(replacements) {}

  void visit(const dl_phdr_info& library, bool with_sealed) {
    // The library may have been loaded since they were read.
    permissions_.clear();
    if (base_name(library.dlpi_name).starts_with("libcupti") ||
        holds_code_of(library, replacements_))
      return;
    for (const Elf64_Phdr& segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
      Address start = library.dlpi_addr + segment.p_vaddr;
      const Address end = start + segment.p_memsz;
      while (!with_sealed && start < end && is_sealed(library, start))
        start += getpagesize() - start % getpagesize();
      const Address middle = std::min(start + kSearchedEnd, end);
      search_written_pages(library, start, middle);
      search_written_pages(library, std::max(middle, end - kSearchedEnd), end);
    }
  }

 private:
  // Most of a large library's data is still its file's, or has never been touched.
  void search_written_pages(const dl_phdr_info& library, Address from, Address to) {
    constexpr std::uint64_t kPresent = 1ULL << 63, kSwapped = 1ULL << 62, kOfFile = 1ULL << 61;
    if (from >= to) return;
    const Address page = getpagesize();
    const Address first = from / page;
    // Pages that the kernel says nothing of are searched.
    std::vector<std::uint64_t> states((to - 1) / page + 1 - first, kPresent);
    [[maybe_unused]] const ssize_t read =
        pread(page_states_.get(), states.data(), states.size() * sizeof states[0],
              static_cast<off_t>(first * sizeof states[0]));
    const auto is_written = [&](std::uint64_t state) {
      return (state & (kPresent | kSwapped)) != 0 && (state & kOfFile) == 0;
    };
    const auto address_of = [&](auto state) { return (first + (state - states.begin())) * page; };
    for (auto end = states.begin(); end != states.end();) {
      const auto start = std::find_if(end, states.end(), is_written);
      end = std::find_if_not(start, states.end(), is_written);
      search(library, std::max(from, address_of(start)), std::min(to, address_of(end)));
    }
  }

  void search(const dl_phdr_info& library, Address from, Address to) {
    const Address lowest = replacements_.begin()->first;
    const Address spread = replacements_.rbegin()->first - lowest;
    constexpr Address kWord = sizeof(Address);
    for (from += -from % kWord; from < to; from += words_.size() * kWord) {
      const std::size_t bytes =
          read_memory(from, words_.data(), std::min(to - from, words_.size() * kWord));
      for (std::size_t i = 0; i < bytes / kWord; ++i) {
        if (words_[i] - lowest <= spread) replace(library, from + i * kWord, words_[i]);
      }
    }
  }

  void replace(const dl_phdr_info& library, Address slot, Address function) {
    const auto found = replacements_.find(function);
    if (found == replacements_.end()) return;
    // Anything else is still being loaded, or was protected by the program.
    const bool sealed = is_sealed(library, slot);
    if (permissions_at(slot) == (sealed ? "r--p" : "rw-p"))
      write_slot(slot, found->second, sealed, function);
  }

  std::string_view permissions_at(Address place) {
    if (permissions_.empty()) permissions_ = mapping_permissions();
    const auto mapping = permissions_.upper_bound(place);
    return mapping != permissions_.end() ? std::string_view(mapping->second) : "";
  }

  const std::map<Address, Address>& replacements_;
  const Descriptor page_states_{open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)};
  std::vector<Address> words_ = std::vector<Address>(16384);
  std::map<Address, std::string> permissions_;
};

}  // namespace

bool replace_stored_addresses(const std::map<Address, Address>& replacements, std::map<Address, int>& visits) {
  if (replacements.empty()) return false;
  bool has_new = false;
  AddressSearch search(replacements);
  any_library([&](const dl_phdr_info& library) {
    // What is sealed is most of the work, and changes only until the library is loaded.
    const bool is_new = ++visits[library.dlpi_addr] <= 2;
    search.visit(library, is_new);
    has_new = has_new || is_new;
    return false;
  });
  return has_new;
}

}  // namespace gpuwhy::recorder
