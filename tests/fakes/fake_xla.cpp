// NVTX's calls as XLA makes them, for a test program in Python.
#include <nvtx3/nvToolsExt.h>

namespace {

nvtxDomainHandle_t domain() {
  static nvtxDomainHandle_t made = nvtxDomainCreateA("TSL");
  return made;
}

}  // namespace

extern "C" {

nvtxStringHandle_t fakeRegister(const char* text) {
  return nvtxDomainRegisterStringA(domain(), text);
}

void fakePush(nvtxStringHandle_t title) {
  nvtxEventAttributes_t attributes{.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                   .message = {.registered = title}};
  nvtxDomainRangePushEx(domain(), &attributes);
}

bool fakeDescribesOperations() { return domain() != nullptr; }

void fakePop() { nvtxDomainRangePop(domain()); }
}
