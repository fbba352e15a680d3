# A user's project, which finds an installed fabrt. scripts/packaging adds hello.c.
cmake_minimum_required(VERSION 3.13)
project(hello C)

find_package(PkgConfig REQUIRED)
pkg_check_modules(fabrt REQUIRED IMPORTED_TARGET fabrt)

add_executable(hello hello.c)
target_link_libraries(hello PkgConfig::fabrt)
