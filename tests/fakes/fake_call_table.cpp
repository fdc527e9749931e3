// Where the fake runtime keeps the driver's addresses: as the real one, in a library of its own.
#include <array>

#include "fake_gpu.hpp"

FakeCallTable fakeCallTable{};

// As in XLA and cuBLASLt, it lies among much other data.
std::array<char, 32 << 20> fakeOtherData;
