find_package(Python3 3.9 COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  message(WARNING "No Python 3: pumice-florence2 will not be tested")
  return()
endif()

add_test(NAME cli_test
  COMMAND Python3::Interpreter -B -m unittest discover --verbose --start-directory ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(cli_test PROPERTIES ENVIRONMENT PUMICE_FLORENCE2=$<TARGET_FILE:pumice-florence2>)

if(PUMICE_VULKAN)
  add_test(NAME vulkan_doctor_test COMMAND Python3::Interpreter -B -m unittest --verbose doctor_test
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(vulkan_doctor_test PROPERTIES ENVIRONMENT PUMICE_FLORENCE2=$<TARGET_FILE:pumice-florence2>)
endif()
