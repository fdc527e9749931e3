#include "profiler/format/call_kind.hpp"

#include "base/strings.hpp"

namespace gpuwhy {

std::string_view plain_call_name(std::string_view name) {
  return name.starts_with("cu") ? name.substr(0, name.find('_')) : name;
}

CallKind classify_call(std::string_view name) {
  name = plain_call_name(name);
  for (const std::string_view prefix : {"cuda", "cu", "hip"}) {
    if (name.starts_with(prefix)) {
      name.remove_prefix(prefix.size());
      break;
    }
  }
  if (name == "GraphLaunch") return CallKind::graph_launch;
  if (starts_with_any(name, {"Launch", "ModuleLaunch", "ExtModuleLaunch", "ExtLaunch", "Memset"})) {
    return name == "LaunchHostFunc" ? CallKind::other : CallKind::launch;
  }
  if (starts_with_any(name, {"Memcpy", "MemPrefetch"})) return CallKind::copy;
  if (equals_any(name, {"DeviceSynchronize", "CtxSynchronize", "ThreadSynchronize"})) {
    return CallKind::wait_device;
  }
  if (name == "StreamSynchronize") return CallKind::wait_stream;
  if (name == "EventSynchronize") return CallKind::wait_event;
  if (equals_any(name, {"EventQuery", "StreamQuery"})) return CallKind::query;
  if (name.starts_with("EventRecord")) return CallKind::record_event;
  if (name == "StreamWaitEvent") return CallKind::stream_wait_event;
  if (starts_with_any(name, {"Malloc", "MemAlloc", "HostAlloc", "HostMalloc", "MemHostAlloc"}) ||
      equals_any(name,
                 {"HostRegister", "MemHostRegister", "MemCreate", "MemMap", "MemSetAccess"})) {
    return CallKind::allocate;
  }
  if (starts_with_any(name, {"Free", "MemFree"}) ||
      equals_any(name, {"HostFree", "HostUnregister", "MemHostUnregister", "MemRelease", "MemUnmap",
                        "MemPoolTrimTo"})) {
    return CallKind::release;
  }
  if (starts_with_any(name, {"ModuleLoad", "LibraryLoad", "GraphInstantiate", "CtxCreate"}) ||
      equals_any(name, {"Init", "DevicePrimaryCtxRetain", "LinkComplete"})) {
    return CallKind::setup;
  }
  return CallKind::other;
}

}  // namespace gpuwhy
