#include "bench/resnet/blocks.hpp"

#include <algorithm>

#include "bench/harness/graph.hpp"

namespace gpuwhy::resnet {
namespace {

static_assert(Matmuls::kWorkspaceBytes + FoldedJoin::kScratchBytes <= kLeastWorkspaceBytes);

Join join_of(const Block& block) { return block.projection ? Join::projection : Join::identity; }

}  // namespace

std::string folding_key(const Block& block) {
  return "fold-" + key_of(block.projection.value_or(block.third).convolution, Pass::forward) +
         (block.projection ? "-projection" : "");
}

Blocks::Blocks(const Tensors& tensors, const Launcher& kernels, const Convolutions& convolutions,
               const compute::Buffer& workspace)
    : tensors_(tensors),
      kernels_(kernels),
      convolutions_(convolutions),
      matmuls_(kernels, workspace.as<char>()),
      scratch_(workspace.as<char>() + Matmuls::kWorkspaceBytes) {}

bool Blocks::needs_tuning(const EngineCache& cache) const {
  return std::ranges::any_of(tensors_.network.blocks, [&](const Block& block) {
    return FoldedJoin::is_possible(tensors_, block) && !cache.find_choice(folding_key(block));
  });
}

void Blocks::tune(const EngineCache& cache, const TuningProgress& progress) {
  const std::vector<Block>& blocks = tensors_.network.blocks;
  for (std::size_t done = 0; done < blocks.size(); ++done) {
    const Block& block = blocks[done];
    if (!FoldedJoin::is_possible(tensors_, block)) continue;
    if (const auto folds = cache.find_choice(folding_key(block))) {
      if (*folds > 0) fold(block, cache);
      continue;
    }
    progress(done, blocks.size());
    const double plain = seconds_of(block);
    if (fold(block, cache) && seconds_of(block) >= plain) folded_.erase(&block);
    cache.keep_choice(folding_key(block), folded_.count(&block));
  }
}

// False if cuBLAS lacks one of its matmuls.
bool Blocks::fold(const Block& block, const EngineCache& cache) {
  const FoldedJoin join(tensors_, block, kernels_, matmuls_, scratch_);
  const auto prepare = [&](const Matmul& matmul) { return matmuls_.prepare(matmul, cache); };
  return std::ranges::all_of(join.matmuls(), prepare) && folded_.emplace(&block, join).second;
}

double Blocks::seconds_of(const Block& block) const {
  return compute::seconds_as_graph(kernels_.device, [&] {
    kernels_.device.fill(tensors_.tallies, 0);
    enqueue_forward(block);
    enqueue_backward(block, nullptr);
  });
}

void Blocks::enqueue_forward(const Block& block) const {
  const auto folded = folded_.find(&block);
  if (block.projection && folded == folded_.end())
    convolutions_.enqueue(tensors_.forward(*block.projection));
  convolutions_.enqueue(tensors_.forward(block.first));
  kernels_.normalise(tensors_.layer(block.first), Join::none);
  convolutions_.enqueue(tensors_.forward(block.second));
  if (folded != folded_.end()) return folded->second.enqueue_forward();
  kernels_.normalise(tensors_.layer(block.second), Join::none);
  convolutions_.enqueue(tensors_.forward(block.third));
  kernels_.normalise(tensors_.join(block, tensors_.at(block.first.input)), join_of(block));
}

// A filter's gradient needs the input, so it comes before the gradient that replaces the input.
void Blocks::convolve_back(const Unit& unit, std::size_t into) const {
  convolutions_.enqueue(tensors_.filter_gradient(unit));
  convolutions_.enqueue(tensors_.input_gradient(unit, into));
}

const void* Blocks::enqueue_backward(const Block& block, const void* bypassed) const {
  const auto folded = folded_.find(&block);
  if (folded != folded_.end()) {
    folded->second.enqueue_backward(bypassed);
  } else {
    kernels_.normalise_back(tensors_.join(block, bypassed), join_of(block));
    convolve_back(block.third, block.third.input);
    if (block.projection) convolve_back(*block.projection, block.third.raw);
  }
  for (const Unit* unit : {&block.second, &block.first}) {
    kernels_.normalise_back(tensors_.layer(*unit), Join::none);
    convolve_back(*unit, unit->input);
  }
  if (folded != folded_.end()) return folded->second.enqueue_shortcut_back();
  return tensors_.at(block.projection ? block.third.raw : block.third.output);
}

}  // namespace gpuwhy::resnet
