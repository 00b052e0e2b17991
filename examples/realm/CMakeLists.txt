# Builds Realm's engine and one_copy. docs/faults-found.md says where to get Realm.
cmake_minimum_required(VERSION 3.19)
project(realm_example C CXX)

option(NO_DRIVER "Build a stand-in for the CUDA driver, for a machine that has none")

find_package(Realm REQUIRED)
execute_process(COMMAND dmabench include-dir OUTPUT_VARIABLE dmabench_headers
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

if(NO_DRIVER)
  add_library(cuda SHARED no_driver.c)
  set_target_properties(cuda PROPERTIES SOVERSION 1)
  link_libraries(-Wl,--no-as-needed cuda)
endif()
link_libraries(Realm::Realm)

add_library(realm_engine MODULE engine.cpp)
target_include_directories(realm_engine PRIVATE "${dmabench_headers}")

add_executable(one_copy one_copy.cpp)
