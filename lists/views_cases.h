/* Lines for tests/conformance/target.h. */
#define VIEWS_CASES(X)                                                                             \
    X(dense_slices_of_random_arrays)                                                               \
    X(dense_slices_of_random_files)                                                                \
    X(dense_slices_serve_as_vectors)                                                               \
    X(dense_slices_that_are_wrong_are_refused)                                                     \
    X(dense_slices_decode_each_of_their_chunks_once)                                               \
    X(dense_stacks_of_random_files)
