/* Random sparse matrices, their canonical form by the definition, and checked calls. */
#ifndef TESTS_CONFORMANCE_MATRICES_H
#define TESTS_CONFORMANCE_MATRICES_H

#include "conformance/seeds.h"
#include "conformance/trial.h"
#include "support/sparse.h"

extern const char *const sparse_formats[3];
extern const char *const sparse_structures[4];

/* ---- Inputs ---------------------------------------------------------------------------------- */

/* How many of so many random trials to run on this target. */
int64_t matrix_trials(int64_t count);
/* Any setting that has memory enough. */
setting any_roomy_setting(random_state *random);
const char *any_value_type(random_state *random);
/* Any type that holds the whole numbers up to this one. */
const char *any_index_type(random_state *random, int64_t largest);
sparse_storage any_storage(random_state *random, const triplets *list, const char *format);

/* Adds entries at one place, whose sum is of that flavour. */
void add_run(triplets *list, random_state *random, flavour kind, triplet place, int64_t count);
/* Adds runs of up to `longest` entries at random places. */
void scatter_runs(triplets *list, random_state *random, flavour kind, int64_t places,
                  int64_t longest);
/* Line i has entries 2i, on the diagonal, and 2i + 1, next to it. */
triplets two_diagonals(int64_t n, bool by_columns);
/* Moves each entry into the structure's triangle, and makes a Hermitian diagonal real. */
void fold_into_triangle(triplets *list, const char *structure);

typedef enum entry_order { RISING, FALLING, SHUFFLED, ONE_ASTRAY, ENTRY_ORDERS } entry_order;
void arrange_entries(triplets *list, random_state *random, entry_order order, bool by_columns);

/* A strided array, poisoned between its elements. */
typedef struct strided {
    view view;
    char *buffer;
    axfold_value *held;
} strided;

strided new_strided(view layout);
/* Where an element's first part is in the buffer. Indices beyond the rank are ignored. */
int64_t strided_offset(const strided *array, int64_t i, int64_t j, int64_t k);
axfold_value strided_value(strided *array, bool on_backend);
void free_strided(strided *array);
sparse_operand *place_sparse(const triplets *list, sparse_storage storage, bool on_backend);

/* ---- Expected results ------------------------------------------------------------------------ */

/* A copy with the mirror images that the structure, which may be NULL, stands for. */
triplets whole_matrix(const triplets *list, const char *structure);
/* Sorts, and rounds each sum of duplicates once. Returns false at the first that overflows, and
 * leaves that as the last entry. */
bool merge_entries(triplets *list, bool by_columns);

/* ---- Calls ----------------------------------------------------------------------------------- */

/* Runs on the target, and checks that the plan foretold the result. */
axfold_value *run_as_planned(const char *operation, setting which, axfold_call call);
/* The same for a sparse result, which must have these entries and this storage. */
void expect_matrix(const char *operation, setting which, const record *arguments,
                   const triplets *expected, sparse_storage storage);
/* The run must fail with AXFOLD_BAD_INPUT, and a message that holds the formatted text. */
__attribute__((format(printf, 4, 5))) void expect_bad_input(const char *operation, setting which,
                                                            const record *arguments,
                                                            const char *format, ...);

#endif
