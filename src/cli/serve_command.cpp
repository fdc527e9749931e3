#include <unistd.h>

#include <csignal>

#include "cli/commands.hpp"
#include "cli/terminal.hpp"
#include "serve/exporter.hpp"
#include "serve/http_server.hpp"

namespace gpuwhy {

int serve_command(const ServeFlags& flags) {
  const Address address = flags.listen ? parse_address(*flags.listen) : Address{};
  const Nanos period = parse_period(flags.interval, "--interval");
  // There is nothing to save. As PID 1 of a container we would otherwise ignore them.
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { _exit(0); });
  const auto nvml = std::make_shared<Nvml>();
  const Exporter exporter(
      nvml, {.gpus = select_gpus(*nvml, flags.ids), .warn_celsius = flags.warn_celsius}, period,
      flags.dcgm_names);
  serve_metrics(
      address, [&] { return exporter.page(); },
      [](const Address& bound) { complain("serving " + bound.url()); });
  return 0;
}

}  // namespace gpuwhy
