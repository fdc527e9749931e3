// The number formats of matrices, for the host and the kernels alike.
#pragma once

namespace gpuwhy::compute {

// tf32 is stored as fp32.
enum class Element : int { fp64, fp32, tf32, fp16, bf16, fp8 };

}  // namespace gpuwhy::compute
