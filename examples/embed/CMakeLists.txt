# An application that uses Pumice. Copy this folder anywhere, and pick one of the three ways:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=<where Pumice is installed>
#   cmake -S . -B build -DEMBED_FOLDER=<a checkout>
#   cmake -S . -B build -DEMBED_GIT_URL=<a repository> -DEMBED_GIT_TAG=<a commit>
cmake_minimum_required(VERSION 3.22)
project(embed LANGUAGES CXX)

if(EMBED_FOLDER)
  add_subdirectory(${EMBED_FOLDER} pumice)
elseif(EMBED_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(pumice GIT_REPOSITORY ${EMBED_GIT_URL} GIT_TAG ${EMBED_GIT_TAG})
  FetchContent_MakeAvailable(pumice)
else()
  find_package(pumice 0.1 REQUIRED COMPONENTS florence2)
endif()

add_executable(embed main.cpp)
target_link_libraries(embed PRIVATE pumice::pumice pumice::florence2)
