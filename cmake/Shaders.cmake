# Finds the shader toolchain, and compiles, reflects and embeds shaders at build time.

set(PUMICE_TOOLCHAIN "" CACHE PATH "A prefix with bin/glslang and include/vulkan; else .toolchain/, $VULKAN_SDK or the system")
set(toolchain_hints ${PUMICE_TOOLCHAIN} ${PROJECT_SOURCE_DIR}/.toolchain $ENV{VULKAN_SDK})
find_program(pumice_glslang NAMES glslang glslangValidator NAMES_PER_DIR HINTS ${toolchain_hints} PATH_SUFFIXES bin NO_CACHE)
find_program(pumice_spirv_cross NAMES spirv-cross HINTS ${toolchain_hints} PATH_SUFFIXES bin NO_CACHE)
find_path(pumice_vulkan_headers NAMES vulkan/vulkan_core.h HINTS ${toolchain_hints} PATH_SUFFIXES include NO_CACHE
  NO_CMAKE_FIND_ROOT_PATH)
if(NOT pumice_glslang OR NOT pumice_spirv_cross OR NOT pumice_vulkan_headers)
  message(FATAL_ERROR "The Vulkan backend needs glslang, spirv-cross and the Vulkan headers. "
    "Run scripts/setup, or configure with -DPUMICE_VULKAN=OFF.")
endif()

execute_process(COMMAND ${pumice_glslang} --version OUTPUT_VARIABLE glslang_banner)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" glslang_version "${glslang_banner}")
file(STRINGS ${pumice_vulkan_headers}/vulkan/vulkan_core.h headers_know_tiers REGEX "#define VK_NV_cooperative_matrix2 ")
if(glslang_version VERSION_GREATER_EQUAL 15.1 AND headers_know_tiers)
  set(pumice_cooperative_shaders ON)
else()
  set(pumice_cooperative_shaders OFF)
  message(STATUS "Building only the portable Vulkan tier, with glslang ${glslang_version}. Tensor cores need glslang 15.1 "
    "and the headers of Vulkan SDK 1.4.304, or newer: install the SDK, or micromamba and then run scripts/setup.")
endif()
# For the Python package, which refuses to lose them in silence.
set_target_properties(pumice PROPERTIES PUMICE_TENSOR_CORES ${pumice_cooperative_shaders} EXPORT_PROPERTIES PUMICE_TENSOR_CORES)

set(pumice_generated ${PROJECT_BINARY_DIR}/generated)
# A toolchain prefix holds other libraries' headers too, so only Vulkan's are put on the include path.
file(MAKE_DIRECTORY ${pumice_generated}/shaders ${pumice_generated}/vulkan-headers)
foreach(folder vulkan vk_video)
  file(CREATE_LINK ${pumice_vulkan_headers}/${folder} ${pumice_generated}/vulkan-headers/${folder} SYMBOLIC)
endforeach()

# Appends a C++ enum's enumerators to `glsl` as constants, so that no code is numbered twice.
function(pumice_mirror_enum header enum prefix)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${header})
  file(READ ${PROJECT_SOURCE_DIR}/${header} text)
  string(REGEX REPLACE "//[^\n]*" "" text "${text}")
  string(REGEX MATCH "enum (class )?${enum} [^{]*{([^}]*)}" found "${text}")
  string(REGEX MATCHALL "[a-z][a-z0-9_]*( = [0-9]+)?" enumerators "${CMAKE_MATCH_2}")
  set(value 0)
  foreach(name IN LISTS enumerators)
    if(name MATCHES "(.*) = (.*)")
      set(name ${CMAKE_MATCH_1})
      set(value ${CMAKE_MATCH_2})
    endif()
    string(TOUPPER "${prefix}${name}" name)
    string(APPEND glsl "const uint ${name} = ${value};\n")
    math(EXPR value "${value} + 1")
  endforeach()
  set(glsl "${glsl}" PARENT_SCOPE)
endfunction()

set(glsl "")
pumice_mirror_enum(include/pumice/dtype.h DType TYPE_)
pumice_mirror_enum(src/ir/op.h Op OP_)
pumice_mirror_enum(src/ir/op.h Mapping MAPPING_)
pumice_mirror_enum(src/backends/vulkan/kernels/product.h OperandForm "")
pumice_mirror_enum(src/ops/decoding.h SearchRule "")
pumice_mirror_enum(src/ops/decoding.h SuppressFlag "")
file(CONFIGURE OUTPUT ${pumice_generated}/shaders/codes.glsl CONTENT "${glsl}")

# pumice_add_shader(NAME [VARIANTS...]): shaders/NAME.comp and each NAME_VARIANT.comp, which share its parameters.
# A variant that ends in `relay`, `half`, `dots` or `unrolled` is the file without that ending, with that word defined in capitals.
# Appends generated/shaders/NAME.h and NAME.cpp to `shader_sources`, and the names of all those to `shader_modules`.
function(pumice_add_shader name)
  list(TRANSFORM ARGN PREPEND ${name}_ OUTPUT_VARIABLE variant_names)
  set(shader_modules ${shader_modules} ${name} ${variant_names} PARENT_SCOPE)
  file(GLOB includes ${PROJECT_SOURCE_DIR}/shaders/lib/*.glsl)
  set(out ${pumice_generated}/shaders)
  set(modules ${name})
  list(TRANSFORM ARGN PREPEND ${name}_ OUTPUT_VARIABLE variants)
  if(NOT pumice_cooperative_shaders)
    list(FILTER variants EXCLUDE REGEX "_(khr|nv|relay)$")
  endif()
  list(APPEND modules ${variants})
  foreach(module IN LISTS modules)
    set(source ${PROJECT_SOURCE_DIR}/shaders/${module}.comp)
    set(environment vulkan1.2)
    set(definitions "")
    if(module MATCHES "_nv$")
      set(environment vulkan1.3)
    elseif(module MATCHES "^(.*)_(relay|half|dots|unrolled)$")
      set(source ${PROJECT_SOURCE_DIR}/shaders/${CMAKE_MATCH_1}.comp)
      string(TOUPPER -D${CMAKE_MATCH_2} definitions)
    endif()
    add_custom_command(OUTPUT ${out}/${module}.spv
      COMMAND ${pumice_glslang} --quiet --target-env ${environment} -I${out} ${definitions} ${source} -o ${out}/${module}.spv
      DEPENDS ${source} ${includes} ${out}/codes.glsl ${pumice_glslang}
      COMMENT "Compiling the ${module} shader" VERBATIM)
    list(APPEND binaries ${out}/${module}.spv)
  endforeach()
  string(JOIN "," modules ${modules})
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ShadersEmbed.cmake)
  add_custom_command(OUTPUT ${out}/${name}.cpp BYPRODUCTS ${out}/${name}.h
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DMODULES=${modules} -DFOLDER=${out} -DSPIRV_CROSS=${pumice_spirv_cross} -P ${script}
    DEPENDS ${binaries} ${script}
    COMMENT "Reflecting ${name}.comp" VERBATIM)
  set(shader_sources ${shader_sources} ${out}/${name}.cpp PARENT_SCOPE)
endfunction()
