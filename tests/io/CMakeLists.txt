add_library(io_test_support STATIC support.c)
target_link_libraries(io_test_support PUBLIC test_support axfold_io)

foreach(topic boxes failures format matlab_output order producers replacing safety slices
              sources sparse_input sparse_output stacks types)
  axfold_test(io_${topic} SOURCES ${topic}.c LIBRARIES io_test_support)
endforeach()
