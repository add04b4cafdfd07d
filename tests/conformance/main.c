#include "conformance/target.h"
#include "support/fixtures.h"

static const target targets[] = {
    {"cpu-portable", "cpu", "portable", AXFOLD_DEVICE_CPU},
    {"cpu-avx2", "cpu", "avx2", AXFOLD_DEVICE_CPU},
    {"cpu-avx512", "cpu", "avx512", AXFOLD_DEVICE_CPU},
    {"openmp-host", "openmp", NULL, AXFOLD_DEVICE_CPU},
    {"openmp-device", "openmp", NULL, AXFOLD_DEVICE_OPENMP},
    {"cuda", "cuda", NULL, AXFOLD_DEVICE_CUDA},
};

const target *current_target;
static axfold_context *contexts[SETTINGS];

axfold_context *context_with(setting which) {
    static const struct {
        uint32_t threads;
        int64_t tile_bytes;
        uint64_t memory;
        bool always_exact;
    } all[SETTINGS] = {
        [ONE_THREAD] = {.threads = 1},
        [MANY_THREADS] = {.threads = 7},
        [ALWAYS_EXACT] = {.threads = 3, .always_exact = true},
        [SMALL_TILES] = {.threads = 3, .tile_bytes = 20000},
        [TINY_TILES] = {.threads = 2, .tile_bytes = 100},
        [TIGHT_MEMORY] = {.threads = 2, .tile_bytes = 8000, .memory = 12000},
        [EXACT_IN_TILES] = {.threads = 4, .tile_bytes = 3000, .always_exact = true},
    };
    if (!contexts[which]) {
        record settings = {0};
        put(&settings, "tile_bytes", axfold_integer(all[which].tile_bytes));
        put(&settings, "always_exact", axfold_bool(all[which].always_exact));
        if (current_target->simd) {
            put(&settings, "simd", axfold_text(current_target->simd));
        }
        contexts[which] = new_context((axfold_options){.backend = current_target->backend,
                                                       .threads = all[which].threads,
                                                       .memory = all[which].memory,
                                                       .device_memory = all[which].memory / 2,
                                                       .settings = &settings.value});
    }
    return contexts[which];
}

/* Why the target cannot run here, or NULL. Asks by putting a number in its memory. */
static const char *obstacle(void) {
    double one = 1;
    axfold_value number = axfold_array(&one, axfold_dtype_named("float64"), 0, NULL, NULL);
    axfold_value *copy = NULL;
    if (host()->plugin->copy(context_with(USUAL), &number, current_target->backend, &copy,
                             &last_error) != AXFOLD_OK) {
        require(last_error.status == AXFOLD_UNAVAILABLE);
        return last_error.message;
    }
    bool there = copy->array.device.device_type == current_target->device_type;
    axfold_release(copy);
    return there ? NULL : "its kernels would not run on a device";
}

static void skip_case(void **state) {
    (void)state;
    skip();
}

int main(int argc, char **argv) {
    for (size_t i = 0; argc > 1 && i < COUNT_OF(targets); i++) {
        current_target = strcmp(argv[1], targets[i].name) == 0 ? &targets[i] : current_target;
    }
    if (!current_target) {
        fprintf(stderr, "usage: %s TARGET [PATTERN]\ntargets:\n", argv[0]);
        for (size_t i = 0; i < COUNT_OF(targets); i++) {
            fprintf(stderr, "  %s\n", targets[i].name);
        }
        return 2;
    }
    if (argc > 2) {
        cmocka_set_test_filter(argv[2]);
    }
    if (strcmp(current_target->name, "openmp-host") == 0) {
        setenv("OMP_TARGET_OFFLOAD", "DISABLED", 1);
    }

#define LIST_CASE(name) scratch_test(name),
    struct CMUnitTest cases[] = {CASES(LIST_CASE)};
    const char *why = obstacle();
    if (why) {
        const char *required = getenv("AXFOLD_REQUIRE_GPU");
        printf("%s cannot run here: %s\n", current_target->name, why);
        if (current_target->device_type != AXFOLD_DEVICE_CPU && required && *required &&
            strcmp(required, "0") != 0) {
            printf("AXFOLD_REQUIRE_GPU makes that a failure\n");
            return 1;
        }
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            cases[i].test_func = skip_case;
        }
    }
    int failures = cmocka_run_group_tests_name(current_target->name, cases, NULL, NULL);
    for (int i = 0; i < SETTINGS; i++) {
        host()->plugin->destroy_context(contexts[i]);
    }
    return failures ? 1 : why ? 77 : 0;
}
