cmake_minimum_required(VERSION 3.16)
project(host CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(cosmo-eval 0.1 REQUIRED)

add_executable(host host.cpp)
target_link_libraries(host PRIVATE cosmo-eval::static)
cosmo_eval_copy_helper(host)
