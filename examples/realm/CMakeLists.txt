# Builds the engine and one_copy; see docs/faults-found.md.
cmake_minimum_required(VERSION 3.18)
project(realm_example C CXX)

option(NO_DRIVER "Build a stand-in for the CUDA driver, for a machine that has none")

find_package(Realm REQUIRED)
find_package(dmabench REQUIRED)

if(NO_DRIVER)
  add_library(cuda SHARED no_driver.c)
  set_target_properties(cuda PROPERTIES SOVERSION 1)
  link_libraries(-Wl,--no-as-needed cuda)
endif()
link_libraries(Realm::Realm)

add_library(realm_engine MODULE engine.cpp)
target_link_libraries(realm_engine dmabench::headers)

add_executable(one_copy one_copy.cpp)
