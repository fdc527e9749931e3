// Where the fake runtime keeps the driver's addresses: as the real one, in a library of its own.
#include "fake_gpu.hpp"

FakeCallTable fakeCallTable{};
