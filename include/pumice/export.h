#pragma once

// Marks what a shared build exports; everything else is hidden.
#if defined(__GNUC__)
#define PUMICE_API __attribute__((visibility("default")))
#else
#define PUMICE_API
#endif
