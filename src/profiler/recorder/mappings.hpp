#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace gpuwhy::recorder {

// The lines of /proc/self/maps for files and the vDSO.
std::string file_mappings();

// Such as "rw-p", by the address at which each mapping ends.
std::map<std::uintptr_t, std::string> mapping_permissions();

// The path of each file that is mapped as code.
std::vector<std::string> loaded_files();

}  // namespace gpuwhy::recorder
