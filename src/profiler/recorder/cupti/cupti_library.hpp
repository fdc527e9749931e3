#pragma once

#include <cupti.h>

#include <optional>
#include <string>
#include <vector>

#include "base/library.hpp"

namespace gpuwhy::recorder {

// The CUPTI functions that we call, from whichever libcupti was opened.
struct Cupti {
  void* handle;
#define GPUWHY_CUPTI(name) decltype(&::name) name = GPUWHY_SYMBOL(handle, name)
  GPUWHY_CUPTI(cuptiGetVersion);
  GPUWHY_CUPTI(cuptiGetResultString);
  GPUWHY_CUPTI(cuptiGetCallbackName);
  GPUWHY_CUPTI(cuptiGetStreamIdEx);
  GPUWHY_CUPTI(cuptiSubscribe);
  GPUWHY_CUPTI(cuptiUnsubscribe);
  GPUWHY_CUPTI(cuptiEnableCallback);
  GPUWHY_CUPTI(cuptiSetThreadIdType);
  GPUWHY_CUPTI(cuptiActivityRegisterTimestampCallback);
  GPUWHY_CUPTI(cuptiActivityRegisterCallbacks);
  GPUWHY_CUPTI(cuptiActivitySetAttribute);
  GPUWHY_CUPTI(cuptiActivityConfigureUnifiedMemoryCounter);
  GPUWHY_CUPTI(cuptiActivityEnable);
  GPUWHY_CUPTI(cuptiActivityDisable);
  GPUWHY_CUPTI(cuptiActivityFlushAll);
  GPUWHY_CUPTI(cuptiActivityGetNextRecord);
  GPUWHY_CUPTI(cuptiActivityGetNumDroppedRecords);
  // Null in early releases of CUDA 12.
  GPUWHY_CUPTI(cuptiActivityEnableRuntimeApi);
  GPUWHY_CUPTI(cuptiActivityEnableDriverApi);

#undef GPUWHY_CUPTI

  std::uint32_t version() const;
  std::string describe(CUptiResult result) const;
};

// Absent if the file does not load or lacks a function that we need.
std::optional<Cupti> open_cupti(const std::string& path);

// Paths and sonames to try, best first: the program's own CUPTI before the system's, and none
// newer than the driver. `driver_version` is as CUDA writes it, such as 12040, or 0.
std::vector<std::string> cupti_candidates(int driver_version);

}  // namespace gpuwhy::recorder
