// `sextant train` and `sextant report` are Python programs, which ./run and the wheel's command start in place of this
// tool. Here they have their line in the help, and say how to get them.
#include "command.h"

namespace sextant::cli {
namespace {

void point_to_python(CLI::App& app, const Parse& /*parse*/) {
  throw std::invalid_argument(fmt::format(
      "{0} runs in Python: use `./run {0} ...` in the source tree, or `sextant {0} ...` after `pip install '.[lab]'` "
      "there",
      app.get_name()));
}

const Register kTrain("train", "Train small models alike, one for each scheme", point_to_python, Section::lab);
const Register kReport("report", "Plot the schemes and their scores, as one page", point_to_python, Section::lab);

}  // namespace
}  // namespace sextant::cli
