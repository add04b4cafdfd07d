/* The least that a host does: load the plugin, find an operation and run it on an array.
 *
 *     minimal_host build/lib/libaxfold.so
 */
#include <axfold/helpers.h>

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* The plugin calls this once for each of its operations. */
static axfold_status keep_sum(void *user, const axfold_operation *operation) {
    if (strcmp(operation->name, "sum") == 0) {
        *(const axfold_operation **)user = operation;
    }
    return AXFOLD_OK;
}

static axfold_status sum_rows(const axfold_operation *sum, axfold_context *context,
                              axfold_error *error) {
    /* Added from left to right, these rows give 0 and 0.6000000000000001. */
    double rows[2][3] = {{1e16, 1, -1e16}, {0.1, 0.2, 0.3}};
    int64_t shape[] = {2, 3};
    axfold_value x = axfold_array(rows, axfold_dtype_named("float64"), 2, shape, NULL);
    axfold_value axes = axfold_integer(1);
    axfold_value arguments =
        axfold_record(2, (const char *[]){"x", "axes"}, (const axfold_value *[]){&x, &axes});

    /* With a destination, the result lands in the host's own memory. */
    double totals[2] = {0};
    axfold_value destination = axfold_array(totals, x.array.dtype, 1, shape, NULL);
    axfold_call call = {
        .struct_size = sizeof call, .arguments = &arguments, .destination = &destination};
    axfold_value *result = NULL;
    axfold_status status = sum->run(sum, context, &call, &result, error);
    if (status == AXFOLD_OK) {
        printf("%.16g %.16g\n", totals[0], totals[1]);
        axfold_release(result);
    }
    return status;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: minimal_host PLUGIN\n", stderr);
        return 2;
    }
    axfold_entry_function entry = NULL;
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (library) {
        *(void **)&entry = dlsym(library, AXFOLD_ENTRY_SYMBOL);
    }
    if (!entry) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }

    const axfold_operation *sum = NULL;
    axfold_host host = {sizeof host, AXFOLD_ABI_VERSION, &sum, keep_sum};
    const axfold_plugin *plugin = NULL;
    axfold_context *context = NULL;
    axfold_error error = {.struct_size = sizeof error, .message = "the plugin has no sum"};
    bool ok = entry(&host, &plugin, &error) == AXFOLD_OK && sum &&
              plugin->create_context(NULL, &context, &error) == AXFOLD_OK;
    if (ok) {
        ok = sum_rows(sum, context, &error) == AXFOLD_OK;
        plugin->destroy_context(context);
    }
    if (!ok) {
        fprintf(stderr, "%s\n", error.message);
    }
    dlclose(library);
    return ok ? 0 : 1;
}
