// Libraries look the driver's functions up once, and keep the addresses in their static data.
#pragma once

#include <link.h>

#include <map>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "profiler/recorder/light/search_schedule.hpp"
#include "profiler/recorder/stacks/own_memory.hpp"

namespace gpuwhy::recorder {

class StoredAddresses {
 public:
  using Replacements = std::map<Address, Address>;

  // Puts each key's value in its place. It leaves alone CUPTI, and the libraries in which the keys
  // and values themselves lie. Call it often: nothing tells when a library looks the driver up.
  void replace(const Replacements& replacements);

 private:
  struct Span {
    Address from, to;
  };

  void visit(const dl_phdr_info& library, const Descriptor& page_states,
             const Replacements& replacements);
  static void add_written(Span span, const Descriptor& page_states, std::vector<Span>& written);
  // Returns whether it replaced any.
  bool search(const dl_phdr_info& library, Span span, const Replacements& replacements);
  bool has_permissions(Address place, std::string_view wanted);

  SearchSchedule schedule_;
  std::vector<Address> words_;
  std::map<Address, std::string> permissions_;
};

}  // namespace gpuwhy::recorder
