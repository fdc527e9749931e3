// Calls the driver itself, through an import table that is read-only.
#include <cuda.h>

#include <chrono>
#include <thread>

int main() {
  static char name[] = "direct";
  cuInit(0);
  for (int step = 0; step < 40; ++step) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    cuLaunchKernel(reinterpret_cast<CUfunction>(name), 1, 2, 3, 4, 5, 6, 7, nullptr, nullptr,
                   nullptr);
  }
}
