// The machine that the fake NVML shows: JSON in the file that FAKE_NVML names, read again whenever
// it is replaced. Without that variable it is the fake CUDA driver's GPU.
//
// A value that is missing is not supported, and {"error": N} in its place fails with that code.
// Any GPU may have "fails": N for all its calls, "hangs": true, or "heats_per_second".
#pragma once

#include <nvml.h>
#include <rapidjson/document.h>

#include <functional>
#include <string>

namespace fake {

using Json = rapidjson::Value;
using Answer = std::function<nvmlReturn_t(Json&)>;

// A null value if there is no such member.
Json& member(Json& object, const char* key);
nvmlReturn_t status_of(Json& value);

nvmlReturn_t with_machine(const Answer& answer);
// Of a GPU or a MIG device.
nvmlReturn_t with_device(nvmlDevice_t device, const Answer& answer);
nvmlDevice_t handle_of(unsigned gpu);
nvmlDevice_t mig_handle_of(nvmlDevice_t gpu, unsigned index);

// Where the fake driver says how much this process holds on the GPU. NVML lists that under the
// process's PID plus the GPU's "pid_offset".
std::string own_usage_file(Json& gpu);

// Only from within an Answer.
void save_machine();
double seconds_since_loaded();

template <class Number>
nvmlReturn_t take(Json& object, const char* key, Number* number) {
  Json& value = member(object, key);
  if (value.IsInt64()) *number = static_cast<Number>(value.GetInt64());
  return status_of(value);
}
nvmlReturn_t take_text(Json& object, const char* key, char* text, unsigned size);

// Fills each number from the key before it, and fails as the first does.
template <class Number, class... More>
nvmlReturn_t numbers(nvmlDevice_t device, const char* key, Number* number, More... more) {
  if constexpr (sizeof...(more) > 0) numbers(device, more...);
  return with_device(device, [&](Json& gpu) { return take(gpu, key, number); });
}

}  // namespace fake
