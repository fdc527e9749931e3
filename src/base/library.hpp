#pragma once

#include <dlfcn.h>

// The function `name` from a dlopen handle, with the type its header declares, or null.
#define GPUWHY_SYMBOL(handle, name) reinterpret_cast<decltype(&::name)>(dlsym(handle, #name))
