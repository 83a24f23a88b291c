foreach(example quick_start lowering)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE pumice::pumice)
endforeach()

add_subdirectory(usleep)
