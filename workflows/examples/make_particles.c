/* Writes the input of particle_scores.yaml, through the plugin's file services and so with no HDF5
 * of its own.
 *
 *     make_particles FILE
 *
 * /A(npart, nrot, nk) is what a cryo-EM code holds before it sums: Re(reference * conj particle) on
 * a polar Fourier grid, in float32 and column-major. The data is made up. Each particle is noisier
 * than the one before, and is turned a little further from the reference.
 */
#include <axfold/helpers.h>

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <unistd.h>

enum { NPART = 16, NROT = 200, NK = 100 };

static float products[NK][NROT][NPART];

/* Uniform in [-1, 1), and the same on every run. */
static double noise(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return ldexp((double)(state >> 11), -52) - 1;
}

static void simulate(void) {
    for (int k = 0; k < NK; k++) {
        for (int rot = 0; rot < NROT; rot++) {
            double amplitude = exp(-k / 40.0) * (1 + 0.5 * cos(6 * M_PI * rot / NROT));
            for (int part = 0; part < NPART; part++) {
                double match = amplitude * cos(0.004 * part * k);
                products[k][rot][part] = (float)(amplitude * (match + 0.1 * (part + 1) * noise()));
            }
        }
    }
}

static axfold_status write_products(const axfold_files *files, axfold_context *context,
                                    const char *file, axfold_error *error) {
    /* Storage order is nothing but the strides: here the first axis is the fastest. */
    int64_t shape[] = {NPART, NROT, NK};
    int64_t strides[] = {1, NPART, (int64_t)NPART * NROT};
    axfold_value array = axfold_array(products, axfold_dtype_named("float32"), 3, shape, strides);
    axfold_value location = axfold_file(file, "/A");

    axfold_outputs *outputs = NULL;
    axfold_status status = files->begin(context, 0, &outputs, error);
    if (status != AXFOLD_OK) {
        return status;
    }
    status = files->write(outputs, &location, &array, NULL, error);
    if (status != AXFOLD_OK) {
        files->discard(outputs);
        return status;
    }
    return files->commit(outputs, error);
}

static axfold_status ignore_operation(void *user, const axfold_operation *operation) {
    (void)user;
    (void)operation;
    return AXFOLD_OK;
}

/* The plugin is at ../lib/libaxfold.so from this program. */
static axfold_status load_plugin(const axfold_plugin **plugin, axfold_error *error) {
    static const char relative[] = "/../lib/libaxfold.so";
    char path[PATH_MAX + sizeof relative] = "";
    char *slash = readlink("/proc/self/exe", path, PATH_MAX) > 0 ? strrchr(path, '/') : NULL;
    if (!slash) {
        return AXFOLD_FAIL(error, AXFOLD_UNAVAILABLE, NULL, "cannot read /proc/self/exe");
    }
    memcpy(slash, relative, sizeof relative);
    axfold_entry_function entry = NULL;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library) {
        *(void **)&entry = dlsym(library, AXFOLD_ENTRY_SYMBOL);
    }
    if (!entry) {
        return AXFOLD_FAIL(error, AXFOLD_UNAVAILABLE, NULL, "%s", dlerror());
    }
    axfold_host host = {sizeof host, AXFOLD_ABI_VERSION, NULL, ignore_operation};
    return entry(&host, plugin, error);
}

int main(int argc, char **argv) {
    if (argc != 2 || argv[1][0] == '-') {
        fputs("usage: make_particles FILE\n", stderr);
        return 2;
    }
    const axfold_plugin *plugin = NULL;
    axfold_context *context = NULL;
    axfold_error error = {.struct_size = sizeof error};
    bool ok = load_plugin(&plugin, &error) == AXFOLD_OK &&
              plugin->create_context(NULL, &context, &error) == AXFOLD_OK;
    if (ok) {
        simulate();
        const axfold_files *files = plugin->extension(AXFOLD_FILES_EXTENSION);
        ok = write_products(files, context, argv[1], &error) == AXFOLD_OK;
        plugin->destroy_context(context);
    }
    if (!ok) {
        fprintf(stderr, "make_particles: %s\n", error.message);
    }
    return ok ? 0 : 1;
}
