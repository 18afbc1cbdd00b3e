// A job's threads, in this process, so that each can be made to wait for another.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <future>

#include "job/array_job.h"
#include "job/stage.h"
#include "tool.h"

namespace sextant::cli {
namespace {

TEST(Pipeline, ReadsOnWhileABatchIsComputed) {
  const test::TempFolder folder;
  const std::string fifo = folder.path() / "second.txt", name = folder.path() / "out.jsonl";
  ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
  InputFile input({.file = folder.write("first.txt", "a\n"), .more_files = {fifo}});
  const auto compute = [&](const RecordBatch& batch, const Progress&) {
    if (batch.origins[0].index == 0) {
      const int writer = open(fifo.c_str(), O_WRONLY);  // it returns once the reader has got there
      EXPECT_EQ(write(writer, "b\nc\n", 4), 4);
      close(writer);
    }
    return std::vector<Row>{{.bytes = batch.inputs[0].text}};
  };
  alarm(120);
  JobOutput output({.file = name}, input);
  run_job(input, output, {.compute = compute, .max_inputs = 1});
  alarm(0);
  EXPECT_EQ(test::read_file(name), "abc");
}

TEST(Rows, AFailureOnAnyThreadIsAnOrdinaryError) {
  const auto unprintable = [](size_t) -> Row { throw std::out_of_range("no such label"); };
  EXPECT_TRUE(test::fails_with([&] { make_rows(8, 2, unprintable); }, {"no such label"}));
}

TEST(Stage, RunsBesideItsOwnerAndStopsAtAFailure) {
  Stage stage;
  stage.take_a_thread();
  std::promise<void> go;
  const std::future<void> told = go.get_future();
  int ran = 0;
  stage.start([&] { ran += told.wait_for(std::chrono::minutes(1)) == std::future_status::ready; });
  go.set_value();
  stage.start([] { throw std::range_error(""); });
  EXPECT_THROW(stage.start([&] { ++ran; }), std::range_error);
  EXPECT_THROW(stage.finish(), std::range_error);
  EXPECT_THROW(stage.rethrow_failure(), std::range_error);
  EXPECT_EQ(ran, 1);
}

}  // namespace
}  // namespace sextant::cli
