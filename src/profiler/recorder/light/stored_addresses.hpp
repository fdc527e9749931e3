#pragma once

#include <map>

#include "profiler/recorder/stacks/own_memory.hpp"

namespace gpuwhy::recorder {

// Libraries look the driver's functions up once, and keep the addresses in their static data. This
// puts each key's value in its place there. It leaves alone CUPTI, and the libraries in which the
// keys and values themselves lie.
void replace_stored_addresses(const std::map<Address, Address>& replacements);

}  // namespace gpuwhy::recorder
