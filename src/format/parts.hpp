// While a program runs, each process appends to its own file in one folder.
#pragma once

namespace gpuwhy {

// Tells the recorder where that folder is.
constexpr const char* kPartsVariable = "GPUWHY_PARTS";
constexpr const char* kPartsFolderSuffix = ".parts";
constexpr const char* kPartExtension = ".part";
constexpr const char* kStacksExtension = ".stacks";

}  // namespace gpuwhy
