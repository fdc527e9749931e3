// Questions to the CUDA driver that loaded us.
#pragma once

#include "profiler/recorder/journal.hpp"
#include "profiler/recorder/stacks/own_memory.hpp"

namespace gpuwhy::recorder {

// As CUDA writes it, such as 13000, or 0.
int driver_version();

// Every address that the driver gives out for a function, with repeats.
std::vector<void*> forms_of(const std::string& name);

// For a thread that has just launched work. The name is empty before CUDA 12.3.
int current_device();
std::string kernel_name(Address handle);

// Records each visible GPU. False until the driver has finished starting.
bool record_devices(Journal& journal);

}  // namespace gpuwhy::recorder
