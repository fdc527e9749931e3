#include "profiler/recorder/nvtx_ranges.hpp"

#include <nvtx3/nvToolsExt.h>
#include <unistd.h>
#include <utf8cpp/utf8.h>

#include <cwchar>
#include <iterator>
#include <map>
#include <memory>
#include <utility>

#include "profiler/recorder/own_threads.hpp"
#include "profiler/recorder/session.hpp"

namespace gpuwhy::recorder {
namespace {

struct OpenRange {
  std::string name;
  Nanos start;
  pid_t thread;
  XlaModule* module = nullptr;  // that runs in this range or in one round it
  bool is_chosen = false;       // by --range
};

using RangeStacks = std::map<nvtxDomainHandle_t, std::vector<OpenRange>>;

// A pointer, since ranges are popped by destructors that run after a thread_local's own.
thread_local RangeStacks* pushed = nullptr;

std::vector<OpenRange>& pushed_ranges(nvtxDomainHandle_t domain) {
  static const pthread_key_t cleanup = [] {
    pthread_key_t key{};
    pthread_key_create(&key, [](void*) { delete std::exchange(pushed, nullptr); });
    return key;
  }();
  if (pushed == nullptr) {
    pushed = new RangeStacks;
    pthread_setspecific(cleanup, pushed);
  }
  return (*pushed)[domain];
}

std::string name_of(const char* text) { return text != nullptr ? text : ""; }

std::string name_of(const wchar_t* text) {
  std::string name;
  if (text != nullptr) {
    utf8::unchecked::utf32to8(text, text + std::wcslen(text), std::back_inserter(name));
  }
  return name;
}

std::string name_of(const nvtxEventAttributes_t* attributes) {
  if (attributes == nullptr) return {};
  const auto& message = attributes->message;
  switch (attributes->messageType) {
    case NVTX_MESSAGE_TYPE_ASCII:
      return name_of(message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE:
      return name_of(message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED:
      return name_of(reinterpret_cast<const char*>(message.registered));
    default:
      return {};
  }
}

XlaModule* module_of(const void* /*text*/) { return nullptr; }

XlaModule* module_of(const nvtxEventAttributes_t* attributes) {
  if (attributes == nullptr || attributes->messageType != NVTX_MESSAGE_TYPE_REGISTERED)
    return nullptr;
  return XlaModule::titled(reinterpret_cast<const char*>(attributes->message.registered));
}

void record(const OpenRange& range) {
  Session* session = Session::get();
  if (session == nullptr || !session->is_recording()) return;
  // It may have been open for hours when gpuwhy attached.
  const Nanos start = std::max(range.start, session->began());
  const Nanos duration = monotonic_now() - start;
  session->journal().write_detail([&](RecordWriter& out) {
    out.add(rec::Range{{}, start, duration, range.thread, out.text(range.name)});
  });
  if (range.is_chosen) session->leave_chosen_range();
}

OpenRange open_range(std::string name, XlaModule* module = nullptr) {
  Session* session = Session::existing();
  const bool is_chosen = session != nullptr && session->enter_range(name);
  return {std::move(name), monotonic_now(), this_thread_id(), module, is_chosen};
}

template <class Name>
int domain_push(nvtxDomainHandle_t domain, Name name) {
  int depth = -1;
  shielded([&] {
    auto& ranges = pushed_ranges(domain);
    depth = static_cast<int>(ranges.size());
    XlaModule* around = ranges.empty() ? nullptr : ranges.back().module;
    XlaModule* own = module_of(name);
    ranges.push_back(open_range(name_of(name), own != nullptr ? own : around));
    if (around != nullptr) around->on_range(ranges.back().name);
  });
  return depth;
}

int domain_pop(nvtxDomainHandle_t domain) {
  int depth = -1;
  shielded([&] {
    auto& ranges = pushed_ranges(domain);
    if (ranges.empty()) return;
    record(ranges.back());
    ranges.pop_back();
    depth = static_cast<int>(ranges.size());
  });
  return depth;
}

// Ranges that may end on another thread. Ids are looked up, so a stale one does no harm.
struct StartedRanges {
  std::mutex mutex;
  std::unordered_map<nvtxRangeId_t, OpenRange> open;
  nvtxRangeId_t last_id = 0;
};

StartedRanges& started_ranges() {
  static auto* ranges = [] {
    pthread_atfork([] { started_ranges().mutex.lock(); }, [] { started_ranges().mutex.unlock(); },
                   [] { started_ranges().mutex.unlock(); });
    return new StartedRanges;
  }();
  return *ranges;
}

template <class Name>
nvtxRangeId_t domain_start(nvtxDomainHandle_t /*domain*/, Name name) {
  nvtxRangeId_t id = 0;
  shielded([&] {
    OpenRange range = open_range(name_of(name));
    auto& ranges = started_ranges();
    const std::lock_guard lock(ranges.mutex);
    id = ++ranges.last_id;
    ranges.open.emplace(id, std::move(range));
  });
  return id;
}

void domain_end(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t id) {
  shielded([&] {
    auto& ranges = started_ranges();
    std::unique_lock lock(ranges.mutex);
    const auto range = ranges.open.extract(id);
    lock.unlock();
    if (range) record(range.mapped());
  });
}

// A handle is the address of the name's one lasting copy.
template <class Text>
const char* handle_for(Text text) {
  static auto* names = new StringMap<bool>;
  const char* handle = nullptr;
  shielded([&] {
    const std::lock_guard lock(started_ranges().mutex);
    handle = names->emplace(name_of(text), true).first->first.c_str();
  });
  return handle;
}

// XLA describes its every operation once it has a domain, which only labels need.
const char* create_domain(const char* name) {
  const Session* session = Session::existing();
  const bool is_needless = name_of(name) == "TSL" && session != nullptr && !session->may_trace();
  return is_needless ? nullptr : handle_for(name);
}

template <class Text>
const char* register_string(nvtxDomainHandle_t /*domain*/, Text text) {
  const char* handle = handle_for(text);
  if (handle != nullptr) shielded([&] { handle = XlaModule::on_string(handle); });
  return handle;
}

template <class Name>
int push(Name name) {
  return domain_push(nullptr, name);
}

template <class Name>
nvtxRangeId_t start(Name name) {
  return domain_start(nullptr, name);
}

int pop() { return domain_pop(nullptr); }
void end(nvtxRangeId_t id) { domain_end(nullptr, id); }

class HookTable {
 public:
  HookTable(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &table_, &size_) == 0) size_ = 0;
  }

  template <class Function>
  void set(unsigned id, Function* hook) {
    if (id < size_ && table_[id] != nullptr) {
      *table_[id] = reinterpret_cast<NvtxFunctionPointer>(hook);
    }
  }

 private:
  NvtxFunctionTable table_ = nullptr;
  unsigned size_ = 0;
};

}  // namespace

XlaRange open_xla_range() {
  if (pushed == nullptr) return {};
  for (const auto& [domain, ranges] : *pushed) {
    if (!ranges.empty() && ranges.back().module != nullptr)
      return {ranges.back().module, ranges.back().name, ranges.back().start};
  }
  return {};
}

bool hook_nvtx(NvtxExportTables tables) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(tables(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return false;
  using Attributes = const nvtxEventAttributes_t*;

  HookTable core(*callbacks, NVTX_CB_MODULE_CORE);
  core.set(NVTX_CBID_CORE_RangePushA, push<const char*>);
  core.set(NVTX_CBID_CORE_RangePushW, push<const wchar_t*>);
  core.set(NVTX_CBID_CORE_RangePushEx, push<Attributes>);
  core.set(NVTX_CBID_CORE_RangePop, pop);
  core.set(NVTX_CBID_CORE_RangeStartA, start<const char*>);
  core.set(NVTX_CBID_CORE_RangeStartW, start<const wchar_t*>);
  core.set(NVTX_CBID_CORE_RangeStartEx, start<Attributes>);
  core.set(NVTX_CBID_CORE_RangeEnd, end);

  HookTable domains(*callbacks, NVTX_CB_MODULE_CORE2);
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, domain_push<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangePop, domain_pop);
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, domain_start<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd, domain_end);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, register_string<const char*>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, register_string<const wchar_t*>);
  domains.set(NVTX_CBID_CORE2_DomainCreateA, create_domain);
  domains.set(NVTX_CBID_CORE2_DomainCreateW, handle_for<const wchar_t*>);
  return true;
}

}  // namespace gpuwhy::recorder
