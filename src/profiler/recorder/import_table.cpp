#include "profiler/recorder/import_table.hpp"

#include <dlfcn.h>

#include <span>

#include "profiler/recorder/libraries.hpp"

namespace gpuwhy::recorder {
namespace {

Address dynamic_entry(const link_map& library, Elf64_Sxword tag) {
  for (const Elf64_Dyn* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// The loader relocates these entries, unless their segment is read-only.
template <class Item>
const Item* dynamic_table(const link_map& library, Elf64_Sxword tag) {
  const Address address = dynamic_entry(library, tag);
  return reinterpret_cast<const Item*>(address < library.l_addr ? library.l_addr + address
                                                                : address);
}

bool needs_cupti(const dl_phdr_info& object) {
  constexpr std::string_view kName = "libcupti";
  link_map library{.l_addr = object.dlpi_addr};
  for (const Elf64_Phdr& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type == PT_DYNAMIC)
      library.l_ld = reinterpret_cast<Elf64_Dyn*>(object.dlpi_addr + segment.p_vaddr);
  }
  if (library.l_ld == nullptr) return false;
  const auto* names = dynamic_table<char>(library, DT_STRTAB);
  for (const Elf64_Dyn* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED && std::string_view(names + entry->d_un.d_val).starts_with(kName))
      return true;
  }
  return false;
}

bool write_import(Address slot, void* value) {
  const bool sealed =
      any_library([&](const dl_phdr_info& library) { return is_sealed(library, slot); });
  return write_slot(slot, reinterpret_cast<Address>(value), sealed);
}

}  // namespace

bool redirect_import(void* library, std::string_view symbol, void* replacement) {
  link_map* map = nullptr;
  if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) return false;
  const auto* symbols = dynamic_table<Elf64_Sym>(*map, DT_SYMTAB);
  const auto* names = dynamic_table<char>(*map, DT_STRTAB);
  // Calls go through the first table, or through the second in a build with -fno-plt.
  for (const auto& [table, size] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
    for (const Elf64_Rela& slot : std::span(dynamic_table<Elf64_Rela>(*map, table),
                                            dynamic_entry(*map, size) / sizeof(Elf64_Rela))) {
      const Elf64_Sym& named = symbols[ELF64_R_SYM(slot.r_info)];
      if (named.st_shndx == SHN_UNDEF && names + named.st_name == symbol)
        return write_import(map->l_addr + slot.r_offset, replacement);
    }
  }
  return false;
}

std::vector<LoadedLibrary> loaded_libraries(std::uint64_t& loads) {
  std::vector<LoadedLibrary> libraries;
  const std::uint64_t before = loads;
  any_library([&](const dl_phdr_info& object) {
    loads = object.dlpi_adds;
    if (loads != before) libraries.push_back({object.dlpi_name, needs_cupti(object)});
    return loads == before;
  });
  return libraries;
}

}  // namespace gpuwhy::recorder
