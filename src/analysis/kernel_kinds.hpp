#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "trace/trace.hpp"

namespace gpuwhy {

// What a kernel's name says about its work.
enum class KernelKind : std::uint8_t {
  unknown,
  collective,
  tensor_product,  // a matrix product, convolution or attention on tensor cores
  fp32_product,    // the same in fp32 on the plain cores
  other_product,
  layout,     // converts between NCHW and NHWC
  streaming,  // little arithmetic for each byte
};

KernelKind classify_kernel(std::string_view name);

// The kind of each of a trace's operations.
class KernelKinds {
 public:
  explicit KernelKinds(const Trace& trace);
  KernelKind of(const Operation& operation) const;

 private:
  std::vector<KernelKind> by_name_;
};

}  // namespace gpuwhy
