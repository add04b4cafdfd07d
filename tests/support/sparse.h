/* Sparse matrices for tests: a plain list of triplets, to and from the table's records. */
#ifndef TESTS_SPARSE_H
#define TESTS_SPARSE_H

#include "support/host.h"

#include <stdbool.h>

/* Indices count from 0. Each part of the value is its bits, in the low end of a word. */
typedef struct triplet {
    int64_t row;
    int64_t column;
    uint64_t bits[2];
} triplet;

/* In any order, with any duplicates. */
typedef struct triplets {
    int64_t shape[2];
    axfold_dtype dtype;
    int64_t count;
    int64_t room;
    triplet *items;
} triplets;

triplets new_triplets(int64_t rows, int64_t columns, const char *dtype);
void free_triplets(triplets *list);
void add_triplet(triplets *list, triplet entry);
/* For a number that the list's type holds exactly. */
void add_entry(triplets *list, int64_t row, int64_t column, double real, double imaginary);
/* By row and then column, or the other way round. Duplicates keep their order. */
void sort_triplets(triplets *list, bool by_columns);
/* Fails the test unless both have the same shape, type, order and bits. */
void assert_same_triplets(const triplets *got, const triplets *expected);

/* How a matrix is stored. All zeros mean CSR from 0, with int32 indices and int64 pointers. */
typedef struct sparse_storage {
    const char *format;
    const char *index_type;
    const char *pointer_type;
    int base;
    const char *structure; /* "hermitian_upper" and the like, or NULL */
    int64_t stride;        /* of every member; it may be negative, and 0 means 1 */
} sparse_storage;

typedef struct sparse_member {
    const char *name;
    axfold_dtype dtype;
    int64_t length;
    int64_t stride;
    int64_t start; /* where element 0 is in the buffer */
    int64_t room;
    void *buffer;
    axfold_value *moved;
} sparse_member;

/* The operand itself is record.value. */
typedef struct sparse_operand {
    record record;
    sparse_member members[3];
    integers shape;
} sparse_operand;

/* In host memory. Entries keep the list's order within each line, and in COO altogether. Only the
 * index of a line has to be in range. */
sparse_operand *new_sparse(const triplets *list, sparse_storage storage);
/* Overwrites one element of a member, such as "indptr", before any move. */
void set_member(sparse_operand *operand, const char *name, int64_t at, double number);
/* Moves the members into a backend's memory, with their strides. */
void move_sparse(sparse_operand *operand, axfold_context *context, const char *backend);
void free_sparse(sparse_operand *operand);

/* The entries of a result, wherever it lives, in their stored order. Checks the pointers and the
 * lengths. storage may be NULL; its texts outlive the result. */
triplets read_sparse(axfold_context *context, const axfold_value *result, sparse_storage *storage);

#endif
