#include "bench/resnet/communicator.hpp"

#include <fmt/format.h>
#include <nccl.h>

#include <bit>

#include "gpu/libraries/open_library.hpp"

#define NCCL_CHECKED(name, ...) check_nccl(#name, GPUWHY_SYMBOL(nccl_library, name)(__VA_ARGS__))

namespace gpuwhy::resnet {
namespace {

void* nccl_library = nullptr;

void check_nccl(std::string_view call, ncclResult_t result) {
  if (result == ncclSuccess) return;
  throw compute::CudaError(fmt::format("{} gave \"{}\". NCCL_DEBUG=WARN makes it say why", call,
                                       GPUWHY_SYMBOL(nccl_library, ncclGetErrorString)(result)));
}

}  // namespace

void open_nccl(int oldest_capability) {
  constexpr int kFirstWithAverage = 21000;
  nccl_library = open_library("GPUWHY_NCCL", {"libnccl.so.2"});
  int version = 0;
  if (nccl_library != nullptr && GPUWHY_SYMBOL(nccl_library, ncclGetVersion) != nullptr)
    NCCL_CHECKED(ncclGetVersion, &version);
  if (version < kFirstWithAverage) {
    throw UserError(
        fmt::format("several GPUs need NCCL 2.10 or later. Run: pip install nvidia-nccl-cu{}",
                    compute::newest_cuda_for(oldest_capability)));
  }
}

GroupId new_group() {
  ncclUniqueId id{};
  NCCL_CHECKED(ncclGetUniqueId, &id);
  return std::bit_cast<GroupId>(id);
}

Communicator::Communicator(const compute::Device& device, const GroupId& group, int rank, int ranks)
    : main_stream_(device.stream()) {
  CUDA_CHECKED(cuStreamCreate, &own_stream_, CU_STREAM_NON_BLOCKING);
  CUDA_CHECKED(cuEventCreate, &event_, CU_EVENT_DISABLE_TIMING);
  NCCL_CHECKED(ncclCommInitRank, &handle_, ranks, std::bit_cast<ncclUniqueId>(group), rank);
}

// Unlike ncclCommDestroy, this does not wait for ranks that have failed.
Communicator::~Communicator() { GPUWHY_SYMBOL(nccl_library, ncclCommAbort)(handle_); }

void Communicator::order(CUstream earlier, CUstream later) const {
  CUDA_CHECKED(cuEventRecord, event_, earlier);
  CUDA_CHECKED(cuStreamWaitEvent, later, event_, 0);
}

void Communicator::enqueue_average(const Values& values) const {
  order(main_stream_, own_stream_);
  NCCL_CHECKED(ncclAllReduce, values.data, values.data, values.count,
               values.type == compute::Element::fp16 ? ncclFloat16 : ncclFloat32, ncclAvg, handle_,
               own_stream_);
}

void Communicator::enqueue_wait() const { order(own_stream_, main_stream_); }

}  // namespace gpuwhy::resnet
