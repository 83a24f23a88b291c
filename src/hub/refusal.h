#pragma once

#include <pumice/error.h>

namespace pumice::hub {

/// The hub answered, and will not give these files: waiting would not help, but another repository might.
class PUMICE_API Refusal : public Error {
 public:
  using Error::Error;
};

}  // namespace pumice::hub
