# Defines axfold_hdf5: the shared C library alone. Debian's static one is not position independent.

set(HDF5_USE_STATIC_LIBRARIES OFF)
find_package(HDF5 1.10.3 REQUIRED COMPONENTS C)

add_library(axfold_hdf5 INTERFACE)
target_include_directories(axfold_hdf5 SYSTEM INTERFACE ${HDF5_C_INCLUDE_DIRS} ${HDF5_INCLUDE_DIRS})
target_link_libraries(axfold_hdf5 INTERFACE ${HDF5_C_LIBRARIES})
