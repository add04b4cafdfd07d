/* The tile planner: whole chunks, every element once, and the budget kept. */
#include "plugin/tiles.h"
#include "support/check.h"
#include "support/fixtures.h"

typedef struct example {
    hsize_t shape[3];
    hsize_t chunks[3]; /* all 0 if contiguous */
    bool reduced[3];
} example;

static const example examples[] = {
    {{4096, 360, 364}, {0}, {false, true, true}},
    {{4096, 360, 364}, {0}, {true, false, false}},
    {{4096, 360, 364}, {50, 64, 100}, {true, false, true}},
    {{1000, 512, 512}, {1, 512, 512}, {true, false, false}},
    {{3, 1, 100000000}, {0}, {true, true, false}},
    {{100000000, 1, 3}, {4096, 1, 3}, {false, false, true}},
};

static axf_tiles plan(const example *e, uint64_t memory) {
    /* The data is never written, so the file stays small. */
    (void)remove("x.h5");
    write_dataset("x.h5", "/x", H5T_NATIVE_FLOAT, 3, e->shape, e->chunks[0] ? e->chunks : NULL,
                  NULL);
    axfold_options options = {.struct_size = sizeof options, .memory = memory};
    axfold_context *context = NULL;
    axf_engine *engine = NULL;
    axf_array array;
    axfold_value location = axfold_file("x.h5", "/x");
    require(axf_create_context(&options, &context, NULL) == AXFOLD_OK);
    require(axf_start_engine(context, AXF_CPU, axf_host_memory, &engine, NULL) == AXFOLD_OK);
    require(axf_open_array(&location, "x", AXF_WITH_DATA, &array, NULL) == AXFOLD_OK);
    axf_tile_request request = {
        .array = &array, .reduced = e->reduced, .staged = true, .workers = 8};
    axf_tiles tiles;
    axf_plan_tiles(context, engine, &request, &tiles);
    axf_close_array(&array);
    axf_destroy_context(context);
    return tiles;
}

static void tiles_are_whole_chunks_within_the_budget(void **state) {
    (void)state;
    for (size_t i = 0; i < 2 * COUNT_OF(examples); i++) {
        const example *e = &examples[i / 2];
        int64_t memory = i % 2 ? 32L << 20 : 8L << 30;
        axf_tiles tiles = plan(e, (uint64_t)memory);
        assert_in_range(tiles.workers * tiles.worker_bytes, tiles.tile_bytes, memory / 2);
        assert_in_range(tiles.tile_bytes, 512 << 10, 16 << 20);
        assert_in_range(tiles.workers, i % 2 ? 1 : 8, 8);

        int64_t covered = 0;
        for (int64_t tile = 0; tile < tiles.panels * tiles.steps; tile++) {
            io_box box;
            axf_tile_box(&tiles, tile / tiles.steps, tile % tiles.steps, &box);
            covered += axf_product(3, box.count);
            for (int axis = 0; axis < 3; axis++) {
                hsize_t end = (hsize_t)box.start[axis] + (hsize_t)box.count[axis];
                hsize_t chunk = e->chunks[axis] ? e->chunks[axis] : 1;
                assert_true(end == e->shape[axis] || (end < e->shape[axis] && end % chunk == 0));
            }
        }
        assert_int_equal(covered, e->shape[0] * e->shape[1] * e->shape[2]);
    }
}

static void a_chunk_beyond_the_budget_is_still_one_tile(void **state) {
    (void)state;
    axf_tiles tiles = plan(&examples[3], 1000);
    assert_memory_equal(tiles.extent, ((int64_t[]){1, 512, 512}), 3 * sizeof(int64_t));
    assert_int_equal(tiles.workers, 1);
}

static void no_budget_makes_tiles_uselessly_small(void **state) {
    (void)state;
    assert_in_range(plan(&examples[1], 1).tile_bytes, 16 << 10, 1 << 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(tiles_are_whole_chunks_within_the_budget),
        scratch_test(a_chunk_beyond_the_budget_is_still_one_tile),
        scratch_test(no_budget_makes_tiles_uselessly_small),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
