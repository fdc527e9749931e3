#include "symbols/resolve_stacks.hpp"

#include <map>
#include <optional>
#include <tuple>

#include "format/reader.hpp"
#include "symbols/unwinder.hpp"

namespace gpuwhy {
namespace {

// Far above the ids that the process gave its own texts.
constexpr rec::TextId kFirstText = 1LL << 32;

class StackResolver {
 public:
  StackResolver(rec::Field source, const std::string& mappings)
      : out_(source, kFirstText), unwinder_(mappings) {}

  void add(const rec::RawStack& raw, std::string_view memory) {
    const auto addresses =
        unwinder_.unwind({static_cast<std::uint64_t>(raw.pc), static_cast<std::uint64_t>(raw.sp),
                          static_cast<std::uint64_t>(raw.frame_pointer), memory});
    rec::Field frame = 0;
    for (auto address = addresses.rbegin(); address != addresses.rend(); ++address) {
      const auto& inlined = unwinder_.describe(*address);
      for (auto place = inlined.rbegin(); place != inlined.rend(); ++place) {
        frame = frame_id(frame, *place);
      }
    }
    if (raw.correlation != 0) {
      out_.add(rec::CallSite{{}, raw.correlation, frame});
    } else {
      out_.add(rec::Sample{{}, raw.time, raw.thread, frame, raw.state, raw.period});
    }
  }

  std::string take_chunk() { return compress_chunk(out_.take_payload()); }

 private:
  rec::Field frame_id(rec::Field parent, const NativeFrame& place) {
    rec::Frame frame{{},
                     0,
                     parent,
                     out_.text(place.function),
                     out_.text(place.file),
                     place.line,
                     out_.text(place.binary)};
    const auto [entry, added] =
        frames_.try_emplace({parent, frame.function, frame.file, frame.line},
                            static_cast<rec::Field>(frames_.size() + 1));
    frame.id = entry->second;
    if (added) out_.add(frame);
    return frame.id;
  }

  RecordWriter out_;
  Unwinder unwinder_;
  std::map<std::tuple<rec::Field, rec::Field, rec::Field, rec::Field>, rec::Field> frames_;
};

}  // namespace

std::string resolve_stacks(std::string_view raw_part) {
  // Libraries load as a program goes, so the fullest map serves all of its stacks.
  std::string_view blob;
  std::string mappings;
  rec::Field source = 0;
  RecordReader reader;
  reader.on_source = [&](rec::Field id) { source = id; };
  reader.on_blob = [&](std::string_view bytes) { blob = bytes; };
  reader.on<rec::Mappings>([&](const auto&) {
    if (blob.size() >= mappings.size()) mappings = blob;
  });
  const auto read_chunk = [&](std::string_view payload) {
    blob = {};
    reader.read(payload);
  };
  for_each_chunk(raw_part, [&](auto, auto payload) { read_chunk(payload); });
  if (mappings.empty()) return {};

  StackResolver resolver(source, mappings);
  reader.on<rec::RawStack>([&](const auto& raw) { resolver.add(raw, blob); });
  std::string chunks;
  for_each_chunk(raw_part, [&](auto, auto payload) {
    read_chunk(payload);
    chunks += resolver.take_chunk();
  });
  return chunks;
}

}  // namespace gpuwhy
