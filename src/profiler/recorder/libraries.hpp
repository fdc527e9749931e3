// The libraries that the loader has in this process.
#pragma once

#include <link.h>

#include <functional>

#include "profiler/recorder/stacks/own_memory.hpp"

namespace gpuwhy::recorder {

// None is unloaded while `matches` runs.
bool any_library(std::function<bool(const dl_phdr_info&)> matches);

// Whether the loader makes the page of `place` read-only, once it has relocated the library.
bool is_sealed(const dl_phdr_info& library, Address place);

// Stores an address where other threads may be reading it. With `expected`, only in place of that.
bool write_slot(Address slot, Address value, bool sealed,
                std::optional<Address> expected = std::nullopt);

}  // namespace gpuwhy::recorder
