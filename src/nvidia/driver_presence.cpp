#include "nvidia/driver_presence.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>
#include <string>

namespace gpuwhy {

bool driver_present() {
  // The program may find libcuda on a path of its own, so the kernel's side counts by itself.
  return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0 ||
         dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) != nullptr;
}

bool has_started_cuda(pid_t pid) {
  std::error_code gone;
  for (std::filesystem::directory_iterator entry("/proc/" + std::to_string(pid) + "/fd", gone), end;
       !gone && entry != end; entry.increment(gone)) {
    std::error_code closed;
    const auto device = std::filesystem::read_symlink(*entry, closed).filename();
    if (device == "nvidia-uvm" || device == "dxg") return true;
  }
  return false;
}

}  // namespace gpuwhy
