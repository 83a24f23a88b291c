# The package `pumice`. It is part of the main build under PUMICE_PYTHON, and lands in python/ of the build folder.
# Alone, it builds against installed libraries, and PUMICE_PROGRAM names the pumice-florence2 to ship.

if(NOT TARGET pumice::pumice)
  cmake_minimum_required(VERSION 3.22)
  project(pumice_python LANGUAGES CXX)
  find_package(pumice REQUIRED COMPONENTS florence2 onnx)
  set(package ${PROJECT_BINARY_DIR}/pumice)
elseif(PUMICE_FLORENCE2 AND PUMICE_ONNX)
  set(PUMICE_PROGRAM $<TARGET_FILE:pumice-florence2>)
  set(package ${CMAKE_CURRENT_BINARY_DIR}/pumice)
else()
  message(FATAL_ERROR "PUMICE_PYTHON needs PUMICE_FLORENCE2 and PUMICE_ONNX.")
endif()

# pip shows nothing of a build that succeeds, so a warning would go unseen.
option(PUMICE_WITHOUT_TENSOR_CORES "Let a wheel lack Vulkan's KHR and NV tiers" OFF)
get_target_property(has_tensor_cores pumice::pumice PUMICE_TENSOR_CORES)
if(SKBUILD AND NOT has_tensor_cores AND NOT PUMICE_WITHOUT_TENSOR_CORES)
  message(FATAL_ERROR "This build would leave a GPU's tensor cores idle. They need glslang 15.1 and the headers of "
    "Vulkan SDK 1.4.304, or newer: set VULKAN_SDK, or install micromamba, mamba or conda, which will fetch them. "
    "To go without, set CMAKE_ARGS=-DPUMICE_WITHOUT_TENSOR_CORES=ON.")
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3 CONFIG REQUIRED)

set(CMAKE_UNITY_BUILD OFF)  # nanobind's own sources share names.
nanobind_add_module(pumice_python STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN pumice
  src/finetune.cpp src/florence2.cpp src/images.cpp src/module.cpp src/onnx.cpp)
set_target_properties(pumice_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY $<1:${package}> UNITY_BUILD ON)
target_link_libraries(pumice_python PRIVATE pumice::florence2 pumice::onnx)
target_compile_definitions(pumice_python PRIVATE PUMICE_VERSION="${pumice_VERSION}")
target_link_options(pumice_python PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)

if(SKBUILD)
  install(TARGETS pumice_python LIBRARY DESTINATION pumice COMPONENT python)
  install(PROGRAMS ${PUMICE_PROGRAM} DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
else()
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/pumice pumice/*.py pumice/*.pyi pumice/py.typed)
  file(MAKE_DIRECTORY ${package})
  foreach(file IN LISTS files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/pumice/${file} ${package}/${file} SYMBOLIC COPY_ON_ERROR)
  endforeach()
endif()
