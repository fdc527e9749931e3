#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <filesystem>

#include "base/files.hpp"
#include "doctor/causes.hpp"
#include "doctor/views.hpp"

namespace gpuwhy::doctor {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

struct Sample {
  std::string id;
  bool is_first = true;
  std::vector<std::string> lines;

  std::string text(const std::string& before = "", const std::string& after = "\n") const {
    std::string all;
    for (const std::string& line : lines) all.append(before).append(line).append(after);
    return all;
  }
};

const std::vector<Sample>& samples() {
  static const std::vector<Sample> all = [] {
    std::vector<Sample> found;
    const std::string file =
        read_file(std::filesystem::path(__FILE__).replace_filename("log_samples.txt")).value_or("");
    for (const std::string_view line : split(file, '\n')) {
      if (starts_with_any(line, {"== ", "~= "})) {
        found.push_back({std::string(line.substr(3)), line[0] == '='});
      } else if (!found.empty()) {
        found.back().lines.emplace_back(line);
      }
    }
    return found;
  }();
  return all;
}

std::vector<std::string> ids_of(std::string_view log) {
  std::vector<std::string> ids;
  for (const Finding& found : diagnose_text(log).findings) ids.push_back(found.id);
  return ids;
}

TEST(Log, EverySampleGetsItsCause) {
  ASSERT_GT(samples().size(), 80U);
  for (const Sample& sample : samples()) {
    std::vector<std::string> ids = ids_of(sample.text());
    ids.resize(sample.is_first ? 1 : 3);
    EXPECT_THAT(ids, Contains(sample.id)) << sample.text();
    const bool is_error = known_cause(sample.id).severity == Severity::error;
    EXPECT_EQ(has_error(diagnose_text(sample.text()).findings), is_error) << sample.text();
  }
}

TEST(Log, RulesNameKnownCausesThatCanBeToldApart) {
  for (const LogRule& rule : log_rules()) {
    const auto ids = split(rule.causes, ' ');
    for (const std::string_view id : ids)
      EXPECT_TRUE(!known_cause(id).check.empty() || ids.size() == 1) << id;
  }
}

TEST(Log, NumbersAndWordsThatAreNotCudasAreUnknown) {
  for (const char* log :
       {"HTTP Error 500: Internal Server Error", "requests: error 100", "step 802 cuda time 999",
        "device=cuda error 3500", "[cuda] error 0.35 at epoch 3", "Error: unknown error",
        "python: initialization error", "cudaMalloc 100 MB", "MemoryError: out of memory", ""}) {
    EXPECT_EQ(diagnose_text(log).verdict, LogVerdict::unknown) << log;
    EXPECT_THAT(diagnose_text(log).summary, HasSubstr("unknown"));
  }
}

TEST(Log, AFailureWithNoRuleIsNotCalledHealthy) {
  const std::string found = "Adding visible gpu devices: 0\n";
  EXPECT_EQ(diagnose_text(found).verdict, LogVerdict::healthy);
  const LogDiagnosis failed = diagnose_text(found + "12:00 KeyError: 'label'\n");
  EXPECT_EQ(failed.verdict, LogVerdict::unknown);
  EXPECT_THAT(failed.summary, HasSubstr("line 2, \"KeyError: 'label'\""));
}

TEST(Log, HarmlessLinesDoNotEndTheSearch) {
  const LogDiagnosis result = diagnose_text(
      "TF-TRT Warning: Could not find TensorRT\nFound device 0 with properties:\n"
      "Successfully opened dynamic library libcublas.so.10\n"
      "dlerror: libcudnn.so.7: cannot open shared object file\nSkipping registering GPU devices");
  EXPECT_EQ(result.findings.front().id, "cudnn-not-installed");
  EXPECT_EQ(result.findings.front().line, 4);
  EXPECT_EQ(result.findings.back().id, "harmless-tensorrt-absent");
  EXPECT_EQ(result.gpu_found, false);
  EXPECT_THAT(result.facts.loaded, Contains("libcublas.so.10"));
  EXPECT_THAT(result.facts.missing, Contains("libcudnn.so.7"));
}

TEST(Log, OtherLinesNarrowTheCauses) {
  const std::string failure = "failed call to cuInit: CUDA_ERROR_NO_DEVICE\n";
  EXPECT_THAT(ids_of(failure), Contains("kernel-module-library-mismatch"));
  EXPECT_THAT(ids_of(failure + "kernel version seems to match DSO: 535.54.3"),
              Not(Contains("kernel-module-library-mismatch")));
  for (const Finding& found : diagnose_text(failure).findings) EXPECT_NE(found.check, "");
}

RC_GTEST_PROP(Log, IsTheSameHoweverItWasSavedOrCutUp, ()) {
  const Sample& sample = samples().at(*rc::gen::inRange<std::size_t>(0, samples().size()));
  const auto prefix = *rc::gen::element<std::string>(
      "", "trainer-1  | ", "Jan 01 12:00:00 box python[77]: ", "\x1b[1;31m", "#033[0m",
      "2024-01-01T12:00:00.000000000Z stderr F ", " 45%|████▌     | 9/20\r");
  const auto end = *rc::gen::element<std::string>("\n", "\r\n", "\x1b[0m\r\n", " \n");
  const std::string log = sample.text(prefix, end);
  const auto size = *rc::gen::inRange<std::size_t>(1, 200);
  LogScanner scanner;
  for (std::size_t at = 0; at < log.size(); at += size) scanner.feed(log.substr(at, size));
  RC_ASSERT(log_json(diagnose_log(scanner.finish())) == log_json(diagnose_text(sample.text())));
}

RC_GTEST_PROP(Log, FindsAMessageAnywhereInAHugeLine, ()) {
  const auto before = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(65'480, 65'560));
  RC_ASSERT(ids_of(std::string(before, '.') + "Torch not compiled with CUDA enabled" +
                   std::string(2000, '.')) == std::vector<std::string>{"cpu-only-torch-wheel"});
}

}  // namespace
}  // namespace gpuwhy::doctor
