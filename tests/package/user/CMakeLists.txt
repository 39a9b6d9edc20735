cmake_minimum_required(VERSION 3.16)
project(hello C)

find_package(PkgConfig REQUIRED)
pkg_check_modules(ringpost REQUIRED IMPORTED_TARGET ringpost>=1.0)
add_executable(hello hello.c)
target_link_libraries(hello PkgConfig::ringpost)
