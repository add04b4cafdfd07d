/* Groups that stand for a record: its arrays are datasets, and its other members attributes. */
#ifndef AXFOLD_IO_RECORD_H
#define AXFOLD_IO_RECORD_H

#include "io/text.h"

enum { IO_FACT_SIZE = 3072 };

typedef struct io_fact {
    const char *name;
    uint32_t kind; /* AXFOLD_INTEGER or AXFOLD_TEXT; after a read, AXFOLD_NONE if it is neither */
    int64_t integer;
    char text[IO_FACT_SIZE];
} io_fact;

/* Reads the named attributes of a group; a dataset has none. */
axfold_status io_read_facts(const char *file, const char *path, io_fact *facts, int count,
                            axfold_error *error);
/* io_write_group with attributes. */
axfold_status io_write_record(io_outputs *outputs, const io_output *output, const io_fact *facts,
                              int count, const io_recipe *recipe, axfold_error *error);

#endif
