// Trains from given weights on one given batch, and saves what pytorch_training.py compares.
//
// Usage: training_steps RANK, in a folder with case.json, weights, images.RANK and labels.RANK.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "base/files.hpp"
#include "base/json_reader.hpp"
#include "bench/resnet/replica.hpp"

using namespace gpuwhy;
using namespace gpuwhy::resnet;

namespace {

void save(const std::string& name, std::span<const char> bytes) {
  write_file(name + ".new", {bytes.data(), bytes.size()}, O_CREAT | O_TRUNC);
  std::filesystem::rename(name + ".new", name);
}

GroupId agree_on_group(int rank) {
  if (rank == 0) save("group", new_group());
  while (!std::filesystem::exists("group")) usleep(10000);
  GroupId group{};
  read_file("group").value().copy(group.data(), group.size());
  return group;
}

void train(const Json& asked, int rank) {
  const Settings settings{.model = text_in(asked, "model"),
                          .optimizer = text_in(asked, "optimizer"),
                          .num_gpus = asked["ranks"].GetInt(),
                          .batch_size = asked["batch"].GetInt(),
                          .use_fp16 = asked["fp16"].GetBool(),
                          .forward_only = asked["forward_only"].GetBool()};
  Model model = settings.network_model();
  model.image_side = asked["side"].GetInt();
  const compute::Device device(compute::list_devices().front(), compute::Stream::own);
  const std::string cudnn = open_cudnn(device.facts.capability);
  std::optional<Communicator> others;
  if (settings.num_gpus > 1) {
    open_nccl(device.facts.capability);
    others.emplace(device, agree_on_group(rank), rank, settings.num_gpus);
  }
  Replica replica(device, settings, model);
  const EngineCache cache(device.facts, cudnn, model.type);
  for (const Block& block : replica.tensors().network.blocks)
    cache.keep_choice(folding_key(block), asked["folds"].GetBool() ? 1 : 0);
  const int fused = replica.tune(cache, [](auto, auto) {});
  replica.capture(others ? &*others : nullptr, asked["bucket"].GetUint64());
  replica.draw(rank);

  const Tensors& tensors = replica.tensors();
  const auto own = [&](const char* name) { return fmt::format("{}.{}", name, rank); };
  const auto load = [&](void* to, const std::string& name) {
    const std::string bytes = read_file(name).value();
    device.upload(to, std::as_bytes(std::span(bytes)));
    device.wait();
  };
  const auto keep = [&](const char* name, const void* from, std::size_t bytes) {
    save(own(name), device.download(static_cast<const char*>(from), bytes));
  };
  load(tensors.weights.as<void>(), "weights");
  load(tensors.at(tensors.network.stem.input), own("images"));
  replica.round_filters();
  std::vector<int> labels(model.batch);
  std::memcpy(labels.data(), read_file(own("labels")).value().data(), sizeof(int) * model.batch);

  std::vector<double> losses;
  while (std::ssize(losses) < asked["steps"].GetInt()) {
    losses.push_back(replica.step(labels, asked["rate"].GetDouble()).loss);
    if (losses.size() > 1) continue;
    keep("filter_gradients", tensors.filter_gradients.as<void>(), tensors.filter_gradients.size());
    keep("other_gradients", tensors.other_gradients(), sizeof(float) * tensors.other_count());
    keep("moving", tensors.moving.as<void>(), tensors.moving.size());
  }
  keep("weights", tensors.weights.as<void>(), tensors.weights.size());
  fmt::print(R"({{"fused": {}, "folded": {}, "losses": [{}]}})", fused, replica.folded_joins(),
             fmt::join(losses, ", "));
}

}  // namespace

int main(int argc, char** argv) try {
  rapidjson::Document asked;
  asked.Parse(read_file("case.json").value());
  train(asked, argc > 1 ? std::stoi(argv[1]) : 0);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
