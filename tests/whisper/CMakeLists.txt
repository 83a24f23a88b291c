find_package(Python3 3.9 COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  message(WARNING "No Python 3: pumice-whisper will not be tested")
  return()
endif()

# One for each class of test_whisper.py, so that they can run at once.
foreach(part Tokens Vulkan Inputs)
  if(part STREQUAL Vulkan AND NOT PUMICE_VULKAN)
    continue()
  endif()
  string(TOLOWER whisper_${part}_test name)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B -m unittest --verbose test_whisper.${part}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT PUMICE_WHISPER=$<TARGET_FILE:pumice-whisper>)
endforeach()
