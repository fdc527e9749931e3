// The fake driver's cuGetProcAddress, which knows each form of a call by its version.
#include <dlfcn.h>

#include <map>
#include <string>

#include "fake_driver.hpp"

#undef cuGetProcAddress

namespace {

void* own_symbol(const std::string& name) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&own_symbol), &self);
  return dlsym(dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name.c_str());
}

std::string suffix_at(const std::string& name, int version) {
  const std::map<std::string, int> second_forms{{"cuGetProcAddress", 12000},
                                                {"cuDevicePrimaryCtxRelease", 11000},
                                                {"cuDevicePrimaryCtxReset", 11000}};
  if (name == "cuMemAlloc" && version >= 14000) return "_v3";
  const int since = second_forms.contains(name) ? second_forms.at(name) : 3020;
  return version >= since && own_symbol(name + "_v2") != nullptr ? "_v2" : "";
}

}  // namespace

extern "C" {

// A form from the future, with other arguments.
CUresult cuMemAlloc_v3() { return CUDA_ERROR_NOT_READY; }

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags) {
  const std::string form = name + suffix_at(name, version);
  *function =
      flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? own_symbol(form + "_ptsz") : nullptr;
  if (*function == nullptr) *function = own_symbol(form);
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult*) {
  return cuGetProcAddress(name, function, version, flags);
}

}  // extern "C"
