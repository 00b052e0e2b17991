cmake_minimum_required(VERSION 3.18)
project(dmabench LANGUAGES CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

# The package is located, not imported: importing it would load its library, and PyTorch.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u; print(*u.find_spec('tvm_ffi').submodule_search_locations)"
  OUTPUT_VARIABLE tvm_ffi_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT tvm_ffi_folder OR NOT EXISTS "${tvm_ffi_folder}/include/dlpack/dlpack.h")
  message(FATAL_ERROR "dlpack.h is missing. It comes from the build requirement apache-tvm-ffi: "
                      "run `${Python_EXECUTABLE} -m pip install --no-deps apache-tvm-ffi`, "
                      "or build without --no-build-isolation.")
endif()

file(GLOB sources CONFIGURE_DEPENDS dmabench/native/*.cpp)
nanobind_add_module(_native NOMINSIZE ${sources})
target_include_directories(_native PRIVATE kernels dmabench/include)
target_include_directories(_native SYSTEM PRIVATE "${tvm_ffi_folder}/include")
target_compile_features(_native PRIVATE cxx_std_17)
target_compile_options(_native PRIVATE -Wall -Wextra -fno-strict-aliasing)
target_link_libraries(_native PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

install(TARGETS _native LIBRARY DESTINATION dmabench)
install(FILES cmake/dmabenchConfig.cmake DESTINATION "${SKBUILD_DATA_DIR}/share/cmake/dmabench")

# hip-python finds these under ROCM_PATH. They open CUDA at run time, so none is needed to build.
add_library(amdhip64 MODULE dmabench/native/hip_on_cuda/runtime.cpp)
add_library(hiprtc MODULE dmabench/native/hip_on_cuda/compiler.cpp)
foreach(target amdhip64 hiprtc)
  target_include_directories(${target} PRIVATE kernels)
  target_compile_features(${target} PRIVATE cxx_std_17)
  target_compile_options(${target} PRIVATE -Wall -Wextra)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  install(TARGETS ${target} LIBRARY DESTINATION dmabench/hip_on_cuda/lib)
endforeach()
