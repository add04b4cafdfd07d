/* wide_sum, as a user of the command meets it. */
#include "command/command.h"
#include "command/traffic.h"

#include <gmp.h>

static void totals_are_printed_with_their_flags(void **state) {
    (void)state;
    expect_output("wide_sum x=[[0x00,0xfe],[0,1]] x.dtype=uint8",
                  "total = [0, 255]\noverflowed = false\n");
    expect_output("wide_sum x=[[255,255],[0,2]] x.dtype=uint8 overflow=wrap",
                  "total = [0, 1]\noverflowed = true\n");
    expect_output("wide_sum x=[-1,-1,-2,-1] x.dtype=int8 x.shape=2,2 byteorder=little signed=true "
                  "out_width=3",
                  "total = [253, 255, 255]\noverflowed = false\n");
}

static void what_has_no_total_leaves_no_output(void **state) {
    (void)state;
    write_dataset("in.h5", "/x", H5T_NATIVE_UINT8, 2, (hsize_t[]){3, 2}, NULL,
                  (uint8_t[]){0, 1, 255, 255, 0, 2});
    write_dataset("in.h5", "/falling", H5T_NATIVE_INT32, 2, (hsize_t[]){4, 1}, NULL,
                  (int32_t[]){0, 2, 1, 3});
    expect_failure("wide_sum x=in.h5:/x -o out.h5:/t", 3, "in.h5:/x: the total overflows 2");
    expect_failure("wide_sum x=in.h5:/x offsets=[0,1,3] -o out.h5:/t", 3, "of segment 1 overflows");
    expect_failure("wide_sum x=in.h5:/x offsets=in.h5:/falling -o out.h5:/t", 3,
                   "in.h5:/falling[2] is 1; the one before is 2");
    expect_failure("wide_sum x=in.h5:/x overflow=widen out_width=4", 2, "at least 10 bytes");
    expect_failure("wide_sum x=[[0,1]]", 3, "x.dtype=uint8");
}

/* Row i is (i mod 65536) times 2^240, and segment s is rows 2s and 2s + 1. */
static void totals_beyond_the_budget_are_spilled(void **state) {
    (void)state;
    enum { SEGMENTS = 1 << 20, WIDTH = 32, OUT_WIDTH = 40 };
    uint8_t(*rows)[WIDTH] = calloc(2, (size_t)SEGMENTS * WIDTH);
    int32_t *bounds = calloc(SEGMENTS + 1, sizeof *bounds);
    require(rows && bounds);
    for (int32_t i = 0; i < 2 * SEGMENTS; i++) {
        rows[i][0] = (uint8_t)(i >> 8);
        rows[i][1] = (uint8_t)i;
        bounds[i / 2 + 1] = i + 1;
    }
    write_dataset("in.h5", "/x", H5T_NATIVE_UINT8, 2, (hsize_t[]){2UL * SEGMENTS, WIDTH},
                  (hsize_t[]){10001, WIDTH}, rows);
    write_dataset("in.h5", "/offsets", H5T_NATIVE_INT32, 1, (hsize_t[]){SEGMENTS + 1}, NULL,
                  bounds);
    free(bounds);
    free(rows);

    outcome got = expect_success("wide_sum x=in.h5:/x offsets=in.h5:/offsets overflow=widen "
                                 "--memory 8MiB --threads 2 -o out.h5:/t");
#if !SANITIZED
    assert_in_range(got.peak_kib, 1, 40 * 1024);
#endif
    assert_contains(got.err, "wrote");
    uint8_t(*totals)[OUT_WIDTH] = calloc(SEGMENTS, OUT_WIDTH);
    require(totals);
    read_dataset("out.h5", "/t/total", H5T_NATIVE_UINT8, (int64_t)SEGMENTS * OUT_WIDTH, totals);
    for (int s = 0; s < SEGMENTS; s++) {
        int sum = 2 * (2 * s % 65536) + 1;
        uint8_t expected[OUT_WIDTH] = {
            [7] = (uint8_t)(sum >> 16), [8] = (uint8_t)(sum >> 8), [9] = (uint8_t)sum};
        require(memcmp(totals[s], expected, OUT_WIDTH) == 0);
    }
    free(totals);
}

/* Bytes below 128, so that those of two rows add without a carry, and the offsets of such pairs. */
static void write_pairs(hsize_t rows, hsize_t width, const hsize_t *chunks) {
    uint8_t *x = malloc(rows * width);
    int32_t *offsets = malloc((rows / 2 + 1) * sizeof *offsets);
    require(x && offsets);
    for (hsize_t i = 0; i < rows * width; i++) {
        x[i] = (uint8_t)(i % 127);
    }
    for (hsize_t i = 0; i <= rows / 2; i++) {
        offsets[i] = (int32_t)(2 * i);
    }
    (void)remove("in.h5");
    write_filtered("in.h5", "/x", H5T_NATIVE_UINT8, 2, (hsize_t[]){rows, width}, chunks, x);
    write_dataset("in.h5", "/o", H5T_NATIVE_INT32, 1, (hsize_t[]){rows / 2 + 1}, NULL, offsets);
    free(offsets);
    free(x);
}

static void short_segments_decode_each_chunk_once(void **state) {
    (void)state;
    enum { BYTES = 8 << 20 };
    /* Rows, their width, and that of a chunk of whole columns. */
    static const int shapes[][3] = {{BYTES / 32, 32, 1}, {64, BYTES / 64, 1024}};
    uint8_t *totals = malloc(BYTES / 2);
    require(totals);
    for (size_t k = 0; k < COUNT_OF(shapes); k++) {
        hsize_t rows = (hsize_t)shapes[k][0];
        hsize_t width = (hsize_t)shapes[k][1];
        write_pairs(rows, width, (hsize_t[]){rows, (hsize_t)shapes[k][2]});
        (void)remove("out.h5");
        traffic got = traffic_of("wide_sum x=in.h5:/x offsets=in.h5:/o --memory 2MiB -o out.h5:/t");
        /* The input, at most two scratch files, and the totals. */
        assert_in_range(got.bytes, BYTES, 5 * BYTES);
        read_dataset("out.h5", "/t/total", H5T_NATIVE_UINT8, BYTES / 2, totals);
        for (hsize_t i = 0; i < BYTES / 2; i++) {
            hsize_t at = i + i / width * width;
            require(totals[i] == at % 127 + (at + width) % 127);
        }
    }
    free(totals);
}

/* Each total has a byte in every page of the scratch file. */
static void column_major_totals_stay_within_the_budget(void **state) {
    (void)state;
    enum { WIDTH = 3 << 20, SEGMENTS = 8 };
    long idle = expect_success("wide_sum x=[[1]] x.dtype=uint8 -o idle.h5:/t").peak_kib;
    outcome got =
        expect_success("wide_sum x=[1,2,3,4,5,6,7,8] x.dtype=uint8 x.shape=8,1 x.order=F "
                       "offsets=[0,1,2,3,4,5,6,7,8] out_width=3145728 --memory 8MiB -o out.h5:/t");
    assert_true(SANITIZED || got.peak_kib < idle + (16 << 10));
    uint8_t *totals = malloc((size_t)WIDTH * SEGMENTS);
    require(totals);
    read_dataset("out.h5", "/t/total", H5T_NATIVE_UINT8, (int64_t)WIDTH * SEGMENTS, totals);
    for (int i = 0; i < WIDTH * SEGMENTS; i++) {
        require(totals[i] == (i / SEGMENTS == WIDTH - 1 ? i % SEGMENTS + 1 : 0));
    }
    free(totals);
}

/* A signed 256-bit amount, in decimal. Valid until the next call. */
static const char *decimal(const uint8_t *amount) {
    static char text[96];
    mpz_t value;
    mpz_t sign;
    mpz_init(value);
    mpz_import(value, 32, 1, 1, 0, 0, amount);
    mpz_init_set_ui(sign, amount[0] >> 7);
    mpz_mul_2exp(sign, sign, 256);
    mpz_sub(value, value, sign);
    mpz_get_str(text, 10, value);
    mpz_clears(value, sign, NULL);
    return text;
}

static void the_example_workflow_totals_the_ledger(void **state) {
    (void)state;
    outcome got = expect_success("run '" SOURCE_FOLDER "/workflows/examples/ledger.yaml'");
    uint8_t balances[4][32];
    read_dataset("balances.h5", "/balances/total", H5T_NATIVE_UINT8, sizeof balances, balances);
    assert_string_equal(decimal(balances[0]), "999999999999999999999999999999");
    assert_string_equal(decimal(balances[1]), "0");
    assert_string_equal(
        decimal(balances[2]), /* 2^254 */
        "28948022309329048855892746252171976963317496166410141009864396001978282409984");
    assert_string_equal(decimal(balances[3]), "-2500000000000000000");

    uint8_t total[32];
    char *at = strchr(got.out, '[');
    require(at);
    for (size_t k = 0; k < sizeof total; k++) {
        total[k] = (uint8_t)strtol(at + 1, &at, 10);
    }
    assert_string_equal(
        decimal(total),
        "28948022309329048855892746252171976963317496167410141009861896001978282409983");
    assert_contains(at, "overflowed = false");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(totals_are_printed_with_their_flags),
        scratch_test(what_has_no_total_leaves_no_output),
        scratch_test(totals_beyond_the_budget_are_spilled),
        scratch_test(short_segments_decode_each_chunk_once),
        scratch_test(column_major_totals_stay_within_the_budget),
        scratch_test(the_example_workflow_totals_the_ledger),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
