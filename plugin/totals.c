#include "plugin/totals.h"

#include "backends/common/terms.h"
#include "plugin/boxes.h"

#include <stdlib.h>

enum { MOST_RESTS = 32 * AXF_LIMBS(AXF_PRODUCTS) / AXF_REST_BITS + 1, FIRST_RESTS = 128 };

/* ---- Totals ---------------------------------------------------------------------------------- */

static void widen(axf_total *total) {
    if (!total->wide) {
        memset(total->words, 0, (size_t)axf_words(total->type) * sizeof *total->words);
        total->wide = true;
    }
}

/* x is finite, and a multiple of the accumulator's unit. */
static void add_double(axf_total *total, double x) {
    if (x == 0.0) {
        return;
    }
    int exponent;
    int64_t digits = axf_digits_of(x, &exponent);
    int position = exponent - axf_fixed_unit(total->type);
    digits >>= axf_max(-position, 0);
    axf_fixed_add_digits(total->words, (int)axf_max(position, 0), x < 0.0 ? -digits : digits);
}

/* Leaves the head with its count alone, unless it is NaN or infinite. */
static void move_head_to_words(axf_total *total) {
    widen(total);
    if (axf_finite(total->head.sum)) {
        add_double(total, total->head.sum);
        add_double(total, total->head.rest);
        axf_fixed_carry(total->type, total->words, 1);
        total->head.sum = total->head.rest = 0.0;
    }
}

void axf_add_exact_enclosure(axf_total *total, axf_enclosure e) {
    axf_enclosure merged = axf_merge(total->head, e);
    if (!axf_is_exact(merged)) {
        move_head_to_words(total);
        merged = e;
        merged.skipped += total->head.skipped;
    }
    total->head = merged;
}

void axf_add_words(axf_total *total, const int64_t *words) {
    widen(total);
    for (int i = 0; i < axf_words(total->type); i++) {
        total->words[i] += words[i];
    }
    axf_fixed_carry(total->type, total->words, 1);
}

/* Takes the nearest double out of the words, or nothing if that is an infinity. */
static double take_double(axf_total *total) {
    int64_t words[AXF_WORDS(AXF_PRODUCTS)];
    memcpy(words, total->words, (size_t)axf_words(total->type) * sizeof *words);
    uint64_t bits = 0;
    axf_fixed_round(total->type, words, AXF_F64, 1, &bits);
    double x;
    memcpy(&x, &bits, sizeof x);
    x = axf_finite(x) ? x + 0.0 : 0.0;
    add_double(total, -x);
    return x;
}

/* Cuts the words into rows, each from the lowest bit that is still set. Returns their number. */
static int take_rests(axf_total *total, int64_t index, axf_rest *rests) {
    int limbs = axf_limbs(total->type);
    const int64_t *words = total->words;
    bool negative = axf_fixed_magnitude(limbs, total->words);
    int count = 0;
    for (int bit = 0; bit < 32 * limbs;) {
        uint64_t ahead = (uint64_t)words[bit >> 5] >> (bit & 31);
        if (ahead == 0) {
            bit = (bit | 31) + 1;
            continue;
        }
        bit += __builtin_ctzll(ahead);
        uint64_t digits = (uint64_t)words[bit >> 5] >> (bit & 31);
        for (int limb = (bit >> 5) + 1; limb < limbs && 32 * limb - bit < AXF_REST_BITS; limb++) {
            digits |= (uint64_t)words[limb] << (32 * limb - bit);
        }
        int64_t size = (int64_t)(digits & (((uint64_t)1 << AXF_REST_BITS) - 1));
        rests[count++] =
            (axf_rest){index, negative ? -size : size, bit + axf_fixed_unit(total->type)};
        bit += AXF_REST_BITS;
    }
    return count;
}

int64_t axf_most_rests(axf_type type) {
    return 32 * axf_limbs(type) / AXF_REST_BITS + 1;
}

/* ---- The rows of `rest` ---------------------------------------------------------------------- */

static axfold_status make_room(axf_state_writer *writer, int count, axfold_error *error) {
    size_t used = (size_t)writer->rest_count * sizeof(axf_rest);
    axf_storage *old = writer->rests;
    if (old && used + (size_t)count * sizeof(axf_rest) <= old->bytes) {
        return AXFOLD_OK;
    }
    size_t bytes = old ? 2 * old->bytes : FIRST_RESTS * sizeof(axf_rest);
    axf_place place = axf_choose_place(writer->context, axf_host_memory, bytes);
    AXF_TRY(axf_new_storage(writer->context, NULL, place, bytes, &writer->rests, error));
    if (old) {
        memcpy(writer->rests->data, old->data, used);
        axf_free_storage(old);
    }
    return AXFOLD_OK;
}

static axfold_status append_rests(axf_state_writer *writer, const axf_rest *rests, int count,
                                  axfold_error *error) {
    pthread_mutex_lock(&writer->lock);
    axfold_status status = make_room(writer, count, error);
    if (status == AXFOLD_OK) {
        memcpy((axf_rest *)writer->rests->data + writer->rest_count, rests,
               (size_t)count * sizeof *rests);
        writer->rest_count += count;
    }
    pthread_mutex_unlock(&writer->lock);
    return status;
}

static bool precedes(const axf_rest *a, const axf_rest *b) {
    return a->index != b->index ? a->index < b->index : a->exponent < b->exponent;
}

static void sift_down(axf_rest *rows, int64_t at, int64_t count) {
    axf_rest moving = rows[at];
    for (int64_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && precedes(&rows[child], &rows[child + 1]);
        if (!precedes(&moving, &rows[child])) {
            break;
        }
        rows[at] = rows[child];
    }
    rows[at] = moving;
}

static int compare_rests(const void *a, const void *b) {
    return precedes(a, b) ? -1 : precedes(b, a);
}

static void sort_rests(const axf_storage *storage, int64_t count) {
    axf_rest *rows = storage->data;
    int64_t rising = 1;
    while (rising < count && precedes(&rows[rising - 1], &rows[rising])) {
        rising++;
    }
    if (rising == count) {
        return;
    }
    if (storage->scratch_file < 0) {
        qsort(rows, (size_t)count, sizeof *rows, compare_rests);
        return;
    }
    /* qsort would allocate a copy of rows that are already beyond the budget. */
    for (int64_t at = count / 2; at-- > 0;) {
        sift_down(rows, at, count);
    }
    while (--count > 0) {
        axf_rest largest = rows[0];
        rows[0] = rows[count];
        rows[count] = largest;
        sift_down(rows, 0, count);
    }
}

void axf_finish_rests(axf_state_writer *writer, axf_values *values) {
    axf_array *rest = &writer->state->arrays[AXF_REST];
    rest->form.shape[0] = writer->rest_count;
    if (writer->rests) {
        sort_rests(writer->rests, writer->rest_count);
        axf_own_storage(values, writer->rests);
        rest->data = writer->rests->data;
        rest->spilled = writer->rests->scratch_file >= 0 ? writer->rests : NULL;
        writer->rests = NULL;
    }
}

/* ---- Blocks ---------------------------------------------------------------------------------- */

axfold_status axf_open_block(axf_state_writer *writer, const io_box *box, const axf_axes *kept,
                             const axf_indices *indices, axf_block *block, axfold_error *error) {
    const io_array *form = &writer->views[AXF_HIGH].form;
    *block = (axf_block){.writer = writer,
                         .box = *box,
                         .parts = axf_is_complex(form->dtype) ? 2 : 1,
                         .indices = *indices};
    block->outputs = axf_product(form->rank, box->count) * block->parts;
    int64_t dense[AXFOLD_MAX_RANK];
    axf_dense_strides(form, box->count, dense);
    block->first_place = axf_map_axes(kept, dense, (axf_parts){block->parts, true}, &block->place);
    block->buffer = malloc((size_t)axf_max(block->outputs, 1) * AXF_BLOCK_BYTES);
    return block->buffer ? AXFOLD_OK : AXF_OUT_OF_MEMORY(error);
}

static axfold_status split_words(axf_block *block, int64_t output, axf_total *total,
                                 axfold_error *error) {
    axf_enclosure *head = &total->head;
    move_head_to_words(total);
    const int64_t *counts = total->words + axf_limbs(total->type);
    head->sum += counts[AXF_PLUS_INFINITY] ? (double)INFINITY : 0.0;
    head->sum -= counts[AXF_MINUS_INFINITY] ? (double)INFINITY : 0.0;
    head->skipped += (double)counts[AXF_SKIPPED];
    block->recomputed++;
    if (!axf_finite(head->sum)) {
        return AXFOLD_OK;
    }
    head->sum = take_double(total);
    head->rest = take_double(total);
    int64_t element = output / block->parts;
    int64_t index = block->indices.first + axf_offset(&block->indices.dims, element);
    axf_rest rests[MOST_RESTS];
    int count = take_rests(total, index * block->parts + output % block->parts, rests);
    return count ? append_rests(block->writer, rests, count, error) : AXFOLD_OK;
}

axfold_status axf_put_total(axf_block *block, int64_t output, axf_total *total,
                            axfold_error *error) {
    axf_enclosure e = total->head;
    if (axf_finite(e.sum)) {
        AXF_TWO_SUM(double, e.sum, e.rest, e.rest);
    }
    /* Near the largest double that step can itself overflow. */
    if (total->wide || (axf_finite(total->head.sum) && !axf_finite(e.rest))) {
        AXF_TRY(split_words(block, output, total, error));
        e = total->head;
    }
    int64_t at = block->first_place + axf_offset(&block->place, output);
    axf_store_bits(8, block->buffer, at, axf_round_double(AXF_F64, e.sum + 0.0));
    block->buffer[block->outputs + at] = axf_finite(e.sum) ? e.rest + 0.0 : 0.0;
    if (block->parts == 1 || at % 2 == 0) {
        int64_t *skipped = (int64_t *)(block->buffer + 2 * block->outputs);
        block->skipped += skipped[block->parts == 1 ? at : at / 2] = (int64_t)e.skipped;
    }
    return AXFOLD_OK;
}

axfold_status axf_close_block(axf_block *block, axfold_status status, axfold_error *error) {
    static const int arrays[] = {AXF_HIGH, AXF_LOW, AXF_SKIPS};
    axf_state_writer *writer = block->writer;
    for (int i = 0; status == AXFOLD_OK && i < (writer->state->kind.skip_nan ? 3 : 2); i++) {
        status = axf_write_box(writer->context, &writer->views[arrays[i]], &block->box,
                               block->buffer + i * block->outputs, error);
    }
    free(block->buffer);
    pthread_mutex_lock(&writer->lock);
    writer->skipped += block->skipped;
    writer->recomputed += block->recomputed;
    pthread_mutex_unlock(&writer->lock);
    return status;
}
