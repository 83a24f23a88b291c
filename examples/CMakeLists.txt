add_executable(lowering lowering.cpp)
target_link_libraries(lowering PRIVATE pumice::pumice)

add_executable(denoise denoise.cpp)
target_link_libraries(denoise PRIVATE pumice::pumice)

add_subdirectory(doctor)
add_subdirectory(eegdm)
add_subdirectory(tutorial)
add_subdirectory(usleep)

# Unlike the library, this one links the Vulkan loader, as an application with its own device would.
if(PUMICE_VULKAN)
  find_package(Vulkan 1.3 QUIET)
  if(Vulkan_FOUND)
    add_executable(host_device host_device.cpp)
    target_link_libraries(host_device PRIVATE pumice::pumice Vulkan::Vulkan)
  endif()
endif()
