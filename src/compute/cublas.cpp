#include "compute/cublas.hpp"

#include <filesystem>

#include "doctor/libraries.hpp"
#include "doctor/python_facts.hpp"

namespace gpuwhy::compute {
namespace {

void* library = nullptr;

bool opens(const std::string& path) {
  library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  return library != nullptr;
}

// A source build keeps the toolkit that it was built with beside its libraries.
bool opens_any(const std::vector<std::string>& sonames) {
  constexpr Nanos kLimit = 20 * kSecond;
  const auto own =
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../lib/gpuwhy/cuda/lib";
  if (std::ranges::any_of(
          sonames, [&](const std::string& name) { return opens(name) || opens(own / name); }))
    return true;
  const auto python = doctor::ask_python(std::nullopt, kLimit);
  const auto copies =
      doctor::find_libraries(python ? python->path : std::vector<std::string>{}, kLimit).copies;
  return std::ranges::any_of(sonames, [&](const std::string& name) {
    return std::ranges::any_of(copies, [&](const doctor::LibraryCopy& copy) {
      return copy.soname == name && opens(copy.path);
    });
  });
}

}  // namespace

void open_cublas(int oldest_capability) {
  if (const char* chosen = getenv("GPUWHY_CUBLAS"); chosen != nullptr && *chosen != '\0') {
    if (!opens(chosen))
      throw UserError(
          fmt::format("GPUWHY_CUBLAS does not load: {}. Correct or unset it.", dlerror()));
    return;
  }
  int driver = 0;
  CUDA_CHECKED(cuDriverGetVersion, &driver);
  const bool takes_13 = driver >= 13000 && oldest_capability >= 75;
  std::vector<std::string> sonames{"libcublasLt.so.12"};
  if (takes_13) sonames.insert(sonames.begin(), "libcublasLt.so.13");
  if (!opens_any(sonames)) {
    throw UserError(fmt::format("no cuBLAS suits this driver and card. Run: pip install {}",
                                takes_13 ? "'nvidia-cublas==13.*'" : "nvidia-cublas-cu12"));
  }
}

void* cublas_function(const char* name) {
  void* function = dlsym(library, name);
  if (function == nullptr)
    throw UserError(fmt::format("this cuBLAS has no {}. Use libcublasLt.so.12 or later.", name));
  return function;
}

}  // namespace gpuwhy::compute
