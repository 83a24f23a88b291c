include(Shaders)

set(shader_sources)
pumice_add_shader(attention half khr nv)
pumice_add_shader(attention_backward khr)
pumice_add_shader(attention_wide khr)
pumice_add_shader(elementwise unrolled)
pumice_add_shader(matmul half sum thin khr nv)
pumice_add_shader(matvec dots relay khr khr_relay)
pumice_add_shader(mlp nv)
foreach(shader attention_decode search)
  pumice_add_shader(${shader} relay)
endforeach()
# Any other shader has no variants.
file(GLOB shader_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/shaders/*.comp)
foreach(file IN LISTS shader_files)
  cmake_path(GET file STEM shader)
  if(NOT shader IN_LIST shader_modules)
    pumice_add_shader(${shader})
  endif()
endforeach()

# One translation unit embeds them all. The rules above belong to this folder, hence the target of its own.
list(TRANSFORM shader_sources REPLACE "(.+)" "#include \"\\1\"\n" OUTPUT_VARIABLE lines)
string(REPLACE "${pumice_generated}/" "" lines "${lines}")
string(JOIN "" lines ${lines})
file(CONFIGURE OUTPUT ${pumice_generated}/embedded_shaders.cpp CONTENT "${lines}")
add_custom_target(pumice_shaders DEPENDS ${shader_sources})

file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cpp)
set(sources
  adapter.cpp api.cpp backend.cpp block.cpp cache_file.cpp commands.cpp context.cpp dispatch_list.cpp encoder.cpp
  features.cpp heap.cpp instance.cpp interop.cpp mailbox.cpp opening.cpp ordering.cpp overflow_flags.cpp
  pipelines.cpp polling.cpp program.cpp queue.cpp quirks.cpp relay.cpp runner.cpp self_check.cpp tuning.cpp
  visible_gpu.cpp
  ${kernel_sources}
  ${pumice_generated}/embedded_shaders.cpp)
# Objects of their own, since flags on single sources would keep them out of unity batches.
add_library(pumice_vulkan_objects OBJECT ${sources})
add_dependencies(pumice_vulkan_objects pumice_shaders)
add_dependencies(pumice pumice_vulkan_objects)
target_sources(pumice PRIVATE $<TARGET_OBJECTS:pumice_vulkan_objects>)

# What the backend's own sources and tests compile with.
set(pumice_vulkan_includes ${pumice_generated} ${pumice_generated}/vulkan-headers CACHE INTERNAL "")
set(pumice_vulkan_definitions $<$<BOOL:${pumice_cooperative_shaders}>:PUMICE_COOPERATIVE_SHADERS> CACHE INTERNAL "")
target_include_directories(pumice_vulkan_objects PRIVATE
  ${pumice_vulkan_includes} ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(pumice_vulkan_objects PRIVATE
  ${pumice_vulkan_definitions} $<$<BOOL:${BUILD_SHARED_LIBS}>:PUMICE_BUILDING_DLL>)
set_source_files_properties(cache_file.cpp PROPERTIES COMPILE_DEFINITIONS PUMICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(pumice_vulkan_objects PRIVATE fmt::fmt)
