add_library(io_test_support STATIC encoders.c support.c)
target_link_libraries(io_test_support PUBLIC test_support axfold_io PkgConfig::CODECS)

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(encoders|support)[.]c$")
foreach(source ${sources})
  get_filename_component(topic ${source} NAME_WE)
  axfold_test(io_${topic} SOURCES ${source} LIBRARIES io_test_support)
endforeach()
