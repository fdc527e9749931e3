#include "nvidia/driver_presence.hpp"

#include <dlfcn.h>
#include <unistd.h>

namespace gpuwhy {

bool driver_present() {
  // The program may find libcuda on a path of its own, so the kernel's side counts by itself.
  return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0 ||
         dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) != nullptr;
}

}  // namespace gpuwhy
