#pragma once

// Marks what a shared build exports; everything else is hidden. No data is exported, so a DLL's users need no mark.
#if defined(_WIN32) && defined(PUMICE_BUILDING_DLL)
#define PUMICE_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define PUMICE_API __attribute__((visibility("default")))
#else
#define PUMICE_API
#endif
