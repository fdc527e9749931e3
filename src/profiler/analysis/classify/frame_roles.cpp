#include "profiler/analysis/classify/frame_roles.hpp"

#include <cctype>

#include "base/strings.hpp"
#include "profiler/format/records.hpp"

namespace gpuwhy {
namespace {

// PyTorch's profiler cuts the library folder off each path, leaving only the package to go by.
bool is_known_package(std::string_view file) {
  if (file.starts_with('/')) return false;
  const std::string_view package = file.substr(0, file.find_first_of("/."));
  return equals_any(package, {"torch",       "torchvision",
                              "torchaudio",  "torchrec",
                              "torchdata",   "torchmetrics",
                              "triton",      "transformers",
                              "diffusers",   "accelerate",
                              "lightning",   "pytorch_lightning",
                              "deepspeed",   "vllm",
                              "sglang",      "timm",
                              "peft",        "tokenizers",
                              "numpy",       "scipy",
                              "pandas",      "sklearn",
                              "PIL",         "cv2",
                              "h5py",        "pyarrow",
                              "webdataset",  "einops",
                              "flash_attn",  "tqdm",
                              "wandb",       "threading",
                              "queue",       "multiprocessing",
                              "concurrent",  "asyncio",
                              "contextlib",  "functools",
                              "typing",      "collections",
                              "logging",     "json",
                              "pickle",      "copy",
                              "enum",        "abc",
                              "re",          "os",
                              "random",      "selectors",
                              "socket",      "ssl",
                              "subprocess",  "runpy",
                              "importlib",   "inspect",
                              "dataclasses", "warnings",
                              "weakref",     "_weakrefset",
                              "pathlib",     "gzip",
                              "tarfile",     "zipfile"});
}

// Inductor names the modules that it writes by a hash, wherever its cache is.
bool is_generated(std::string_view file) {
  constexpr std::size_t kHashLength = 52;
  const std::string_view name = base_name(file);
  return name.starts_with('c') &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz234567") == kHashLength;
}

bool is_library_python(std::string_view file) {
  if (file.starts_with('<')) return !starts_with_any(file, {"<string>", "<stdin>", "<ipython"});
  return contains_any(file, {"site-packages/", "dist-packages/", "/lib/python3", "/lib64/python3",
                             "torchinductor_"}) ||
         is_known_package(file) || is_generated(file);
}

bool is_library_native(const FrameNames& frame) {
  const bool has_source = frame.file != frame.binary;
  const bool library_binary =
      starts_with_any(frame.binary, {"/usr/lib", "/lib/", "/lib64/", "/usr/local/cuda",
                                     "/usr/local/nvidia", "["}) ||
      starts_with_any(base_name(frame.binary),
                      {"libcuda",    "libcublas",     "libcudnn",    "libcufft",    "libcufile",
                       "libcupti",   "libcurand",     "libcusolver", "libcusparse", "libcutensor",
                       "libcutlass", "libcudf",       "libcudss",    "libcugraph",  "libcuml",
                       "libcuvs",    "libcustatevec", "libcurl",     "libnccl",     "libc10",
                       "libgpuwhy",  "libstdc++",     "libgomp",     "libopenblas", "libmkl",
                       "libopencv",  "libonnxruntime"});
  if (library_binary) return true;
  if (has_source) {
    return frame.file.starts_with("/usr/include/") ||
           contains_any(frame.file,
                        {"/include/c++/", "/lib/gcc/", "/include/cuda", "/nvtx3/", "/include/crt/",
                         "/include/cccl/", ".stub.c", "/ATen/", "/c10/", "/torch/csrc/"});
  }
  // Users give their own libraries such names too, but the makers' come without source lines.
  if (starts_with_any(base_name(frame.binary), {"libnv", "libtorch"})) return true;
  // The CUDA runtime is often linked into the user's own binary.
  return frame.function.empty() ||
         starts_with_any(frame.function, {"_", "cuda", "libcudart", "std::", "void std::"});
}

bool in_package(std::string_view file, Words packages) {
  return std::ranges::any_of(packages, [&](std::string_view package) {
    const std::size_t at = file.find(package);
    return at != std::string_view::npos && (at == 0 || file[at - 1] == '/');
  });
}

// "Reader::loadBatch(int)" is " load batch ".
std::string words_in(std::string_view name) {
  name = name.substr(0, name.rfind('('));
  name = name.substr(name.rfind(':') + 1);
  std::string words = " ";
  unsigned char previous = 0;
  for (const unsigned char letter : name) {
    if (std::isupper(letter) != 0 && std::islower(previous) != 0) words += ' ';
    words += std::isalpha(letter) != 0 ? static_cast<char>(std::tolower(letter)) : ' ';
    previous = letter;
  }
  return words + ' ';
}

bool is_compiling(const FrameNames& frame) {
  if (frame.file.empty()) {
    return contains_any(frame.function, {"Module Loading", "Function Loading", "compile_inner",
                                         "(dynamo_timed)", "backend_compile", "XlaCompile",
                                         "Client_Compile", "benchmark_all_configs"});
  }
  if (!frame.binary.empty()) {
    return starts_with_any(base_name(frame.binary),
                           {"libnvrtc", "libnvJitLink", "libnvidia-ptxjit", "libnvidia-nvvm"});
  }
  return in_package(
             frame.file,
             {"torch/_dynamo/convert_frame.py", "torch/_inductor/compile_fx.py",
              "torch/_inductor/codecache.py", "torch/_inductor/async_compile.py",
              "torch/_inductor/runtime/benchmarking.py", "torch/utils/cpp_extension.py",
              "triton/compiler/compiler.py", "triton/runtime/build.py", "cupy/cuda/compiler.py",
              "jax/_src/compiler.py", "jax/_src/interpreters/mlir.py", "numba/core/compiler.py"}) ||
         (!is_users_code(frame) &&
          (equals_any(frame.function,
                      {"autotune_to_one_config", "precompile", "do_bench", "backend_compile",
                       "lower_sharding_computation", "trace_function"}) ||
           frame.function.starts_with("trace_to_jaxpr")));
}

bool saves_checkpoint(const FrameNames& frame) {
  if (!is_saving_data(frame)) return false;
  return in_package(frame.file, {"torch/serialization.py", "torch/distributed/checkpoint/",
                                 "safetensors/", "orbax/"}) ||
         contains_any(words_in(frame.function),
                      {" checkpoint", " ckpt ", " pretrained ", " model ", " weights "});
}

// An event loop or a pool's thread with nothing to do.
bool awaits_connection(const FrameNames& frame, const FrameNames& caller) {
  if (is_users_code(frame)) return false;
  if (!frame.binary.empty()) return contains(words_in(frame.function), " accept ");
  const std::string_view module = base_name(frame.file);
  return (module == "selectors.py" &&
          equals_any(base_name(caller.file), {"base_events.py", "socketserver.py"})) ||
         (module == "socket.py" && frame.function == "accept") ||
         (frame.file.ends_with("futures/thread.py") && frame.function == "_worker");
}

bool awaits_message(const FrameNames& frame) {
  const std::string_view module = base_name(frame.file);
  return !is_users_code(frame) &&
         ((equals_any(module, {"queue.py", "queues.py"}) && frame.function == "get") ||
          (equals_any(module, {"socket.py", "ssl.py", "connection.py"}) &&
           starts_with_any(frame.function, {"recv", "read"})) ||
          (in_package(frame.file, {"zmq/"}) && starts_with_any(frame.function, {"recv", "poll"})));
}

}  // namespace

bool is_users_code(const FrameNames& frame) {
  // Inductor's launchers and dataclasses' constructors are made from strings.
  if (frame.file.empty() ||
      (frame.file == "<string>" && equals_any(frame.function, {"launcher", "__init__"})))
    return false;
  return frame.binary.empty() ? !is_library_python(frame.file) : !is_library_native(frame);
}

bool is_reading_data(const FrameNames& frame) {
  if (frame.file.empty()) {
    return contains_any(frame.function, {"DataLoader", "DataPipe", "IteratorGetNext"}) ||
           starts_with_any(frame.function, {"<built-in method read", "<built-in function imread",
                                            "<built-in function fromfile", "image::decode"});
  }
  if (is_users_code(frame)) return false;
  if (!frame.binary.empty()) {
    return contains_any(words_in(frame.function),
                        {" read ", " pread ", " fread ", " recv ", " recvfrom ", " imread ",
                         " imdecode ", " underflow "}) ||
           starts_with_any(base_name(frame.binary), {"libjpeg", "libturbojpeg", "libpng", "libtiff",
                                                     "libavcodec", "libavformat", "libhdf5"});
  }
  const std::string_view module = base_name(frame.file);
  return in_package(frame.file, {"torch/utils/data/",
                                 "torchdata/",
                                 "torchvision/io/",
                                 "torchvision/datasets/",
                                 "tensorflow/python/data/",
                                 "tensorflow_datasets/",
                                 "datasets/",
                                 "webdataset/",
                                 "nvidia/dali/",
                                 "grain/",
                                 "ray/data/",
                                 "PIL/",
                                 "imageio/",
                                 "skimage/io/",
                                 "h5py/",
                                 "zarr/",
                                 "pyarrow/",
                                 "pandas/io/",
                                 "fsspec/",
                                 "decord/",
                                 "soundfile.py",
                                 "numpy/lib/_npyio",
                                 "numpy/lib/npyio",
                                 "torch/serialization.py"}) ||
         equals_any(module, {"gzip.py", "tarfile.py", "csv.py"}) ||
         (equals_any(module, {"queue.py", "queues.py"}) && frame.function == "get") ||
         (equals_any(module, {"socket.py", "ssl.py"}) && starts_with_any(frame.function, {"re"}));
}

bool is_saving_data(const FrameNames& frame) {
  return contains_any(words_in(frame.function),
                      {" save", " write", " pwrite ", " fwrite ", " imwrite ", " dump", " fsync ",
                       " to csv ", " to parquet "});
}

bool is_communicating(const FrameNames& frame) {
  if (starts_with_any(base_name(frame.binary), {"libmpi", "libopen-pal", "libgloo", "libucp"}))
    return true;
  return (frame.binary.empty() && (base_name(frame.file) == "distributed_c10d.py" ||
                                   in_package(frame.file, {"mpi4py/", "horovod/torch/mpi_ops"}))) ||
         is_named_as_collective(frame.function);
}

bool runs_backward(const FrameNames& frame) {
  return contains(frame.file, "torch/autograd/") && frame.function == "backward";
}

bool is_named_as_collective(std::string_view name) {
  if (starts_with_any(name, {"MPI_", "PMPI_", "gloo:", "mpi:", "c10d::"})) return true;
  // A thread pool's barrier has nothing to do with other ranks.
  return contains_any(words_in(name), {" allreduce ", " all reduce ", " allgather ", " all gather ",
                                       " reduce scatter ", " alltoall ", " all to all "});
}

bool waits_for_loader_workers(const FrameNames& frame) {
  return contains(frame.function, "_MultiProcessingDataLoaderIter") ||
         (base_name(frame.file) == "dataloader.py" && frame.function == "_get_data");
}

bool starts_loader_workers(const FrameNames& frame) {
  return base_name(frame.file) == "dataloader.py" &&
         equals_any(frame.function, {"_get_iterator", "_shutdown_workers"});
}

bool is_wrapper(const FrameNames& frame) {
  if (!frame.binary.empty()) return false;
  return contains_any(words_in(frame.function), {" wrapper ", " wrapped ", " decorate"}) ||
         equals_any(frame.function,
                    {"_call_impl", "inner", "_fn", "fn", "cache_miss", "_use_grad",
                     "maybe_fallback", "new_func", "reraise_with_filtered_traceback",
                     "error_handler", "handle_torch_function", "__torch_function__"}) ||
         (frame.function == "__call__" && !contains(frame.file, "transforms")) ||
         equals_any(base_name(frame.file), {"contextlib.py", "_contextlib.py", "functools.py"}) ||
         frame.file.ends_with("torch/nn/modules/container.py");
}

bool is_in_data_loader(const FrameNames& frame) {
  return in_package(frame.file, {"torch/utils/data/"}) ||
         (frame.file.empty() && contains(frame.function, "DataLoader"));
}

bool runs_model(const FrameNames& frame) {
  return frame.function == "_call_impl" || runs_backward(frame) ||
         starts_with_any(frame.function, {"nn.Module:", "autograd::engine"});
}

bool runs_optimiser(const FrameNames& frame) {
  return in_package(frame.file, {"torch/optim/", "apex/optimizers/", "bitsandbytes/optim/"}) ||
         frame.function.starts_with("Optimizer.step");
}

bool builds_model(const FrameNames& frame) {
  return (in_package(frame.file, {"torch/nn/modules/"}) &&
          equals_any(frame.function, {"_apply", "__init__"})) ||
         in_package(frame.file, {"torch/nn/parameter.py", "safetensors/"}) ||
         equals_any(frame.function, {"from_pretrained", "load_checkpoint_in_model"});
}

HostTask task_of(const FrameNames& frame, const FrameNames& caller) {
  if (frame.file == rec::kGarbageCollectorFile) return HostTask::collecting;
  if (contains(frame.file, "importlib._bootstrap")) return HostTask::importing;
  if (is_compiling(frame)) return HostTask::compiling;
  if (starts_loader_workers(frame)) return HostTask::starting_workers;
  if (saves_checkpoint(frame)) return HostTask::checkpoint;
  if (is_saving_data(frame)) return HostTask::writing;
  if (awaits_connection(frame, caller)) return HostTask::serving;
  return awaits_message(frame) ? HostTask::receiving : HostTask::none;
}

// "load" and "read" must be verbs, with data or nothing as their object: load_balancing_loss and
// read_out_head are not input.
bool is_named_as_input(std::string_view name) {
  const std::string words = words_in(name);
  if (contains(words, " and ")) return false;
  if (contains_any(words, {" loader ", " dataloader ", " dataloading ", " get batch ",
                           " next batch ", " fetch batch "}))
    return true;
  const std::vector<std::string_view> list = split(words, ' ');
  const auto verb = std::ranges::find_if(list, [](std::string_view word) {
    return equals_any(word, {"load", "loading", "read"});
  });
  return verb != list.end() &&
         (list.size() == 1 || std::ranges::any_of(list, [](auto word) {
            return starts_with_any(
                word, {"data",  "batch", "minibatch", "input",  "sample", "example", "item",
                       "image", "img",   "frame",     "video",  "audio",  "text",    "file",
                       "disk",  "shard", "chunk",     "record", "line",   "row",     "tile",
                       "next",  "csv",   "json",      "jpeg",   "png",    "npy",     "parquet"});
          }));
}

bool is_named_as_step(std::string_view name) {
  const std::string words = words_in(name);
  return contains_any(words, {" step ", " iter ", " iteration ", " batch "}) &&
         !contains_any(words, {" micro", " sub ", " optim", " norm "});
}

bool is_named_as_evaluation(std::string_view name) {
  return contains_any(words_in(name), {" evaluat", " valid", " val ", " estimate loss "}) ||
         equals_any(name, {"test", "eval", "test_step", "eval_step"});
}

bool is_named_as_generation(std::string_view name) {
  return equals_any(name, {"generate", "generate_step", "stream_generate", "generate_text"}) ||
         contains_any(words_in(name), {" decode step ", " decode one token ", " next token "});
}

bool is_named_as_server(std::string_view name) {
  return contains_any(words_in(name), {" serve", " request", " listen"});
}

}  // namespace gpuwhy
