#pragma once

#include <map>

#include "profiler/recorder/stacks/own_memory.hpp"

namespace gpuwhy::recorder {

// Libraries look the driver's functions up once, and keep the addresses in their static data. This
// puts each key's value in its place there. It leaves alone CUPTI, and the libraries in which the
// keys and values themselves lie.
// `visits` counts the searches of each library, and is kept from one time to the next.
// Returns whether one was new.
bool replace_stored_addresses(const std::map<Address, Address>& replacements,
                              std::map<Address, int>& visits);

}  // namespace gpuwhy::recorder
