cmake_minimum_required(VERSION 3.22)
project(gumbel LANGUAGES CXX CUDA)

find_package(warpsift REQUIRED)
warpsift_add_plugin(gumbel gumbel.cu target.cu)
