add_library(axfold_io STATIC
  # Shared by both directions
  attributes.c boxes.c file.c library.c matlab.c place.c text.c types.c
  # Reading
  binsparse.c dataset.c declarations.c json.c list.c order.c producers.c read.c sources.c sparse.c
  sparse_layouts.c virtual.c
  # Writing
  commit.c destination.c outputs.c provenance.c rules.c sparse_store.c store.c temporary.c
  transfer.c)
target_include_directories(axfold_io PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(axfold_io PUBLIC axfold_header PRIVATE axfold_hdf5 Threads::Threads)
