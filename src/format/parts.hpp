// While a program runs, each process appends to its own file in one folder.
#pragma once

#include <string>

namespace gpuwhy {

// Tells the recorder where that folder is.
constexpr const char* kPartsVariable = "GPUWHY_PARTS";
constexpr const char* kPartsFolderSuffix = ".parts";
constexpr const char* kPartExtension = ".part";
constexpr const char* kLauncherPart = "launcher.part";
constexpr const char* kStacksExtension = ".stacks";

// Why a process has no GPU activity in its part, or no part.
inline std::string unrecorded_start(const std::string& program) {
  return program +
         " started CUDA without the recorder. Something cleared or replaced CUDA_INJECTION64_PATH "
         "on the way: put gpuwhy profile directly before that program.";
}

}  // namespace gpuwhy
