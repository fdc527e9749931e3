#include "nvml_state.hpp"

#include <fcntl.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>

#include "base/files.hpp"
#include "base/time.hpp"

namespace fake {
namespace {

constexpr const char* kDefaultMachine = R"({"driver": "580.65.06", "cuda": 13000, "gpus": [{
  "name": "Tesla T4", "uuid": "GPU-abababab-abab-abab-abab-abababababab", "celsius": 50,
  "power": 60000, "sm_clock": 1590, "reasons": 0, "processes": [{"pid": 1}]}]})";
constexpr std::uintptr_t kMigStep = 1 << 16;

struct State {
  std::mutex mutex;
  rapidjson::Document machine;
  std::pair<ino_t, gpuwhy::Nanos> version;
  gpuwhy::Nanos loaded = 0;
};

// Never destroyed, since threads may still call at exit.
State& state() {
  static auto* const only = new State;
  return *only;
}

void refresh() {
  const char* path = getenv("FAKE_NVML");
  struct stat file {};
  if (path != nullptr) stat(path, &file);
  const std::pair version{file.st_ino,
                          file.st_mtim.tv_sec * gpuwhy::kSecond + file.st_mtim.tv_nsec};
  if (state().loaded != 0 && version == state().version) return;
  rapidjson::Document fresh;
  fresh.Parse(path != nullptr ? gpuwhy::read_file(path).value_or("") : kDefaultMachine);
  state().machine.Swap(fresh);
  state().version = version;
  state().loaded = gpuwhy::monotonic_now();
}

}  // namespace

Json& member(Json& object, const char* key) {
  static Json missing;
  return object.IsObject() && object.HasMember(key) ? object.FindMember(key)->value : missing;
}

nvmlReturn_t status_of(Json& value) {
  if (member(value, "error").IsInt())
    return static_cast<nvmlReturn_t>(member(value, "error").GetInt());
  return value.IsNull() ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t with_machine(const Answer& answer) {
  const std::scoped_lock lock(state().mutex);
  refresh();
  return answer(state().machine);
}

nvmlReturn_t with_device(nvmlDevice_t device, const Answer& answer) {
  const auto handle = reinterpret_cast<std::uintptr_t>(device);
  while (true) {
    bool hangs = false;
    const nvmlReturn_t result = with_machine([&](Json& machine) {
      const std::uintptr_t index = handle % kMigStep - 1;
      if (index >= member(machine, "gpus").Size()) return NVML_ERROR_INVALID_ARGUMENT;
      Json& gpu = member(machine, "gpus")[index];
      hangs = member(gpu, "hangs").IsTrue();
      nvmlReturn_t failure = NVML_SUCCESS;
      take(gpu, "fails", &failure);
      if (hangs || failure != NVML_SUCCESS) return failure;
      if (handle < kMigStep) return answer(gpu);
      Json& parts = member(gpu, "mig");
      const std::uintptr_t part = handle / kMigStep - 1;
      return parts.IsArray() && part < parts.Size() && !parts[part].IsNull() ? answer(parts[part])
                                                                             : NVML_ERROR_NOT_FOUND;
    });
    if (!hangs) return result;
    usleep(50'000);
  }
}

nvmlDevice_t handle_of(unsigned gpu) {
  return reinterpret_cast<nvmlDevice_t>(std::uintptr_t{gpu} + 1);
}

nvmlDevice_t mig_handle_of(nvmlDevice_t gpu, unsigned index) {
  return reinterpret_cast<nvmlDevice_t>(reinterpret_cast<std::uintptr_t>(gpu) +
                                        (index + 1) * kMigStep);
}

std::string own_usage_file(Json& gpu) {
  const char* path = getenv("FAKE_NVML");
  if (path == nullptr || !member(gpu, "uuid").IsString()) return "";
  return std::string(path) + "." + member(gpu, "uuid").GetString() + "." + std::to_string(getpid());
}

void save_machine() {
  const char* path = getenv("FAKE_NVML");
  rapidjson::StringBuffer text;
  rapidjson::Writer writer(text);
  state().machine.Accept(writer);
  if (path != nullptr) gpuwhy::write_file(path, text.GetString(), O_WRONLY | O_TRUNC);
}

double seconds_since_loaded() {
  return static_cast<double>(gpuwhy::monotonic_now() - state().loaded) / gpuwhy::kSecond;
}

nvmlReturn_t take_text(Json& object, const char* key, char* text, unsigned size) {
  Json& value = member(object, key);
  if (!value.IsString()) return status_of(value);
  if (value.GetStringLength() >= size) return NVML_ERROR_INSUFFICIENT_SIZE;
  std::snprintf(text, size, "%s", value.GetString());
  return NVML_SUCCESS;
}

}  // namespace fake
