#include "command.h"
#include "messages.h"
#include "model_options.h"

namespace sextant::cli {
namespace {

class Fetch : public Command {
  void declare(Arguments& arguments) override {
    arguments.add("-o", &folder_, "The folder to copy into").shown_as("DIR").required();
    model_options_.declare_name(arguments);
  }

  void run() override {
    fetch(model_options_.name, folder_, model_options_.options());
    note("copied " + model_options_.name + " into " + folder_);
  }

  ModelOptions model_options_;
  std::string folder_;
};

const Register<Fetch> kFetch("fetch", "Copy a hub model into a folder, to ship with a program");

}  // namespace
}  // namespace sextant::cli
