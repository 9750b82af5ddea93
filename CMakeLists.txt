# Builds the Cython extensions and calls build_cubins.py. Run it through pip, not by hand.
cmake_minimum_required(VERSION 3.21)
project(foxhunt_rt LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
  message(FATAL_ERROR
    "g++ 11 or newer is needed, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} "
    "${CMAKE_CXX_COMPILER_VERSION}. Put one first on PATH, with CXX unset. On RHEL 8: "
    "dnf install gcc-toolset-13, then scl enable gcc-toolset-13 bash")
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(SKBUILD_SABI_VERSION) # free-threaded Python has no stable ABI
  set(stable_abi USE_SABI ${SKBUILD_SABI_VERSION})
endif()

# Cython resolves a cimport by package path, so the flat pyx/ is mirrored into one.
set(staged "${CMAKE_CURRENT_BINARY_DIR}/foxhunt_rt/runtime")
file(GLOB sources CONFIGURE_DEPENDS pyx/*.pyx)
file(GLOB declarations CONFIGURE_DEPENDS pyx/*.pxd)
foreach(path IN LISTS sources declarations)
  cmake_path(GET path FILENAME name)
  configure_file("${path}" "${staged}/${name}" COPYONLY)
endforeach()

function(add_extension package source)
  cmake_path(GET source STEM module)
  add_custom_command(
    OUTPUT ${module}.cpp
    COMMAND Python::Interpreter -m cython --cplus -3 -I . --module-name foxhunt_rt.${package}.${module}
            "${source}" -o ${module}.cpp
    DEPENDS "${source}" ${declarations}
    VERBATIM)
  python_add_library(${module} MODULE ${stable_abi} WITH_SOABI ${module}.cpp)
  target_include_directories(${module} SYSTEM PRIVATE ${ARGN})
  install(TARGETS ${module} DESTINATION foxhunt_rt/${package})
endfunction()

# The kernels' simulator, for the host. As on the GPU, it must round as NumPy does.
set(generated "${CMAKE_CURRENT_BINARY_DIR}/include")
execute_process(
  COMMAND "${Python_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/build_cubins.py" --headers "${generated}"
  COMMAND_ERROR_IS_FATAL ANY)
add_extension(ops "${PROJECT_SOURCE_DIR}/pyx/ops/_walk.pyx" "${PROJECT_SOURCE_DIR}/cuda" "${generated}")
target_compile_features(_walk PRIVATE cxx_std_20)
target_compile_options(_walk PRIVATE -ffp-contract=off)

add_extension(ops "${PROJECT_SOURCE_DIR}/pyx/ops/_philox.pyx")
add_extension(ops "${PROJECT_SOURCE_DIR}/pyx/ops/_passes.pyx")
target_compile_options(_passes PRIVATE -O3 -fno-math-errno) # or its loops are not vectorised
add_extension(ops "${PROJECT_SOURCE_DIR}/pyx/ops/_product.pyx" "${PROJECT_SOURCE_DIR}/pyx/ops")
target_compile_options(_product PRIVATE -O3 -ffp-contract=fast)

# Features and labels are the same to the bit on every processor.
foreach(module _decay _outcomes)
  add_extension(market "${PROJECT_SOURCE_DIR}/pyx/market/${module}.pyx")
  target_compile_options(${module} PRIVATE -ffp-contract=off)
endforeach()

foreach(module _posterior _runs _screening _terms)
  add_extension(forecast "${PROJECT_SOURCE_DIR}/pyx/forecast/${module}.pyx")
  target_compile_options(${module} PRIVATE -O3 -fno-trapping-math) # or comparisons stay branches
endforeach()

# The two that call exp and log.
foreach(module _posterior _walk)
  target_compile_options(${module} PRIVATE -include "${PROJECT_SOURCE_DIR}/pyx/old_glibc.h")
endforeach()

if(FOXHUNT_CPU_ONLY)
  add_extension(runtime "${staged}/_registry.pyx")
  install(FILES pyx/_cpu_only.py DESTINATION foxhunt_rt/runtime)
  return()
endif()

# The runtime needs cuda.h and links nothing: cuda.bindings opens the driver at run time.
execute_process(
  COMMAND "${Python_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/build_cubins.py" --print-include-dir
  OUTPUT_VARIABLE CUDA_INCLUDE_DIR
  OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  add_extension(runtime "${staged}/${name}" "${CUDA_INCLUDE_DIR}")
endforeach()

# An editable install reads its cubins from the checkout, where build_cubins.py refreshes them.
if(SKBUILD_STATE STREQUAL "editable")
  set(cubins "${PROJECT_SOURCE_DIR}/foxhunt_rt/cubins")
else()
  set(cubins "${CMAKE_CURRENT_BINARY_DIR}/cubins")
  install(DIRECTORY "${cubins}" DESTINATION foxhunt_rt)
endif()
add_custom_target(
  kernels ALL
  COMMAND Python::Interpreter "${PROJECT_SOURCE_DIR}/build_cubins.py" --output "${cubins}"
  VERBATIM USES_TERMINAL)
