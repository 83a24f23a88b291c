#include "support/errors.h"

#include <pumice/error.h>

namespace pumice::test {

testing::AssertionResult throws_error(const std::function<void()>& action,
                                      std::initializer_list<std::string_view> fragments) {
  try {
    action();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    for (const std::string_view fragment : fragments) {
      if (message.find(fragment) == std::string_view::npos) {
        return testing::AssertionFailure() << "the error \"" << message << "\" lacks \"" << fragment << '"';
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace pumice::test
