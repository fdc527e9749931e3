#include "base/text.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

namespace gpuwhy {
namespace {

TEST(Text, ControlCharactersAreSpeltOut) {
  EXPECT_EQ(printable("a\x1b[2J\n\xc2\x9b größe"), "a\\x1b[2J\\x0a\\x9b größe");
}

RC_GTEST_PROP(Text, AnyBytesBecomeHarmlessAndStaySo, (const std::string& bytes)) {
  const std::string shown = printable(bytes);
  RC_ASSERT(
      std::ranges::none_of(shown, [](unsigned char byte) { return byte < 0x20 || byte == 0x7f; }));
  RC_ASSERT(valid_utf8(shown) == shown);
  RC_ASSERT(printable(shown) == shown);
}

TEST(Text, ShorteningKeepsCharactersWhole) {
  EXPECT_EQ(shorten("größer", 4), "grö…");
  EXPECT_EQ(shorten("größe", 5), "größe");
}

TEST(Text, ShellWordsStayOneWord) {
  EXPECT_EQ(shell_quote("train.py"), "train.py");
  EXPECT_EQ(shell_quote("it's $(x)"), "'it'\\''s $(x)'");
  EXPECT_EQ(shell_quote(""), "''");
}

TEST(Text, FiguresChangeUnitWhereTheyRoundUp) {
  EXPECT_EQ(format_duration(999'600), "1.00 ms");
  EXPECT_EQ(format_duration(19'260'000), "19.3 ms");
  EXPECT_EQ(format_bytes(256 << 20), "256 MiB");
}

}  // namespace
}  // namespace gpuwhy
