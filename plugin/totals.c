#include "plugin/totals.h"

#include "backends/common/terms.h"
#include "plugin/boxes.h"

#include <stdlib.h>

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
    axf_fixed_add_digits(total->words, 1, (int)axf_max(position, 0), x < 0.0 ? -digits : digits);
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
    double x = axf_bits_double(bits);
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
    axf_rest rests[AXF_MOST_RESTS(AXF_PRODUCTS)];
    int count = take_rests(total, index * block->parts + output % block->parts, rests);
    if (count == 0) {
        return AXFOLD_OK;
    }
    axf_state_writer *writer = block->writer;
    pthread_mutex_lock(&writer->lock);
    axfold_status status = axf_append_rests(writer->context, &writer->rests, rests, count, error);
    pthread_mutex_unlock(&writer->lock);
    return status;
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
    for (int i = 0; status == AXFOLD_OK && i < (axf_counts_skips(&writer->state->kind) ? 3 : 2);
         i++) {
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
