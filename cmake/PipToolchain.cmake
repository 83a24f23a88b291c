# pip runs no scripts/setup, so its build finds or fetches the recent shader compiler as that script does.

if(NOT PUMICE_TOOLCHAIN AND NOT PUMICE_WITHOUT_TENSOR_CORES AND CMAKE_HOST_LINUX)
  execute_process(
    COMMAND bash -c "source scripts/lib/common.sh && source scripts/lib/toolchain.sh && install_shader_compiler && find_sdk"
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE sdk OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(PUMICE_TOOLCHAIN "${sdk}" CACHE PATH "" FORCE)
endif()
