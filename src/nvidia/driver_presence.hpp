#pragma once

namespace gpuwhy {

// Whether a program on this machine could reach an NVIDIA driver. Loads nothing of NVIDIA's but
// libcuda, and does not start it.
bool driver_present();

}  // namespace gpuwhy
