/* How a dataset's stored numbers become its values. docs/missing.md has the rules. */
#ifndef AXFOLD_IO_CODING_H
#define AXFOLD_IO_CODING_H

#include "io/conventions.h"
#include "io/missing.h"

/* The most numbers in one attribute, and room for a few other declarations beside them. */
enum { IO_MOST_NUMBERS = 16, IO_MOST_SIEVES = 2 * IO_MOST_NUMBERS + 12 };

typedef struct io_coding {
    axfold_dtype stored; /* signed or unsigned as it is declared */
    bool other_sign;     /* than the file's own type */

    int count;
    io_sieve sieves[IO_MOST_SIEVES]; /* for the stored numbers that are missing */
    uint64_t fill;                   /* one that the first of them catches */

    bool packed; /* a value is fma(stored + shift, scale, offset), in float64 */
    double shift, scale, offset;

    bool paired;      /* the fastest stored axis has the parts of a complex number */
    bool pairs_first; /* and is logical axis 0, not the last one */

    char missing[IO_NOTE_SIZE];
    char packing[IO_NOTE_SIZE];
} io_coding;

/* A dataset, and the name by which the user reached it. */
typedef struct io_site {
    const io_place *place;
    hid_t file;
    const char *path;
} io_site;

/* ---- declarations.c ---- */

/* What the dataset's own attributes and its NeXus groups declare. */
axfold_status io_read_coding(const io_site *site, const io_stored *stored, io_coding *coding,
                             axfold_error *error);
/* Fails, and names the option that reads the dataset all the same. */
axfold_status io_refuse_coding(const char *problem, const char *name, axfold_error *error);

/* ---- sieves.c ---- */

/* What the attributes of netCDF and R make missing. `packed` and its factors are set beforehand. */
axfold_status io_read_missing(const io_place *place, int rank, io_coding *coding,
                              axfold_error *error);
/* Makes one more stored number missing. source says who declared it. */
void io_add_missing(io_coding *coding, const char *source, uint64_t bits);
/* The shortest text that reads back as the number. Returns text. */
const char *io_number_text(double x, bool narrow, char text[32]);

/* ---- nexus.c ---- */

axfold_status io_read_nexus(const io_site *site, const io_stored *stored, io_coding *coding,
                            axfold_error *error);
/* Fills in the names that the `axes` attribute of a signal gives. */
void io_read_nexus_axes(const io_site *site, int rank, char (*names)[IO_NAME_SIZE]);

/* ---- virtual.c ---- */

/* Gives a virtual dataset that declares nothing the coding of its sources, and fails unless all
 * that declare something agree. The sources have been checked. */
axfold_status io_inherit_coding(const io_place *place, const io_stored *stored, io_coding *coding,
                                axfold_error *error);

/* ---- dimensions.c ---- */

/* The names of the dataspace's axes; empty where there is none. */
void io_read_dimensions(const io_site *site, int rank, char (*names)[IO_NAME_SIZE]);

/* ---- coding.c, which needs no lock ---- */

/* One that declares nothing. */
void io_start_coding(axfold_dtype stored, io_coding *coding);
bool io_is_plain_coding(const io_coding *coding);
bool io_same_coding(const io_coding *a, const io_coding *b);
/* The type and the fill value of an array that holds the values of all these codings, which have
 * one stored type. Fails if no value is left to mark the missing ones. */
axfold_status io_choose_values(const io_coding *codings, int64_t count, io_array *values,
                               axfold_error *error);
/* Where io_make_values wants that many stored numbers, in the buffer for their values. */
char *io_stored_place(const io_coding *coding, const io_array *values, char *buffer, int64_t count);
/* Does nothing for a coding that is paired. */
void io_make_values(const io_coding *coding, const io_array *values, char *buffer, int64_t count);
/* Whether it would change any bits. */
bool io_needs_decoding(const io_coding *coding, const io_array *values);

#endif
