// The fake driver's own interface: what test programs call in place of CUDA, and what the fake
// CUPTI listens to. Work takes real time on a simulated stream.
#pragma once

#include <cupti.h>

#include <cstddef>
#include <cstdint>

struct FakeObserver {
  void (*called)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& data);
  // `complete_at` is when the GPU will have finished what the record describes.
  void (*recorded)(const void* record, std::size_t size, std::uint64_t complete_at);
};

struct FakeCallTable {
  decltype(&cuLaunchKernel) launch;
  decltype(&cuGraphLaunch) launch_graph;
  decltype(&cuMemcpyHtoDAsync_v2) upload;
  decltype(&cuCtxSynchronize) synchronize;
  decltype(&cuMemAlloc_v2) allocate;
};

extern "C" {
extern FakeCallTable fakeCallTable;
void fakeObserve(const FakeObserver* observer);
int fakeIsObserved();
void fakeUseStream(int id);
void fakeLaunchGraph();
void fakeLaunchNodes(int count, const char* const* names, const int* microseconds);
// Keeps this thread's core busy inside the driver.
void fakeLoadModule(int milliseconds);
void fakeLaunchFor(int milliseconds);
// A kernel that reads out of bounds. It never ends, and every later wait fails.
void fakeLaunchFaulty(const char* name);
void fakeLaunch(const char* name, int microseconds);
void fakeUpload(std::size_t bytes, int pinned);
void fakeSynchronize();
void fakeProfilerStart();
void fakeProfilerStop();
int fakeMalloc(std::size_t bytes);
void fakeMallocManaged();
// A kernel that stands still while `bytes` come over in page faults.
void fakeLaunchWithFaults(int microseconds, std::size_t bytes);
// The host reads `bytes` of it back, which takes that long in all.
void fakeTouchManaged(int microseconds, std::size_t bytes);
void fakePrefetch(std::size_t bytes);
int fakeSetDevice(int ordinal);
}
