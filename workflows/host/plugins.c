#include "plugins.h"

#include <axfold/helpers.h>

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

/* From the command's folder. An installed tree may have lib64 or the like, and CMake says which. */
#define BUILT_PLUGIN_FOLDER "../lib"
#ifndef INSTALLED_PLUGIN_FOLDER
#define INSTALLED_PLUGIN_FOLDER BUILT_PLUGIN_FOLDER
#endif

/* The command needs nothing newer, and so a plugin of any age must serve it. */
#define FIRST_ABI_VERSION ((uint32_t)AXFOLD_ABI_MAJOR << 16)

typedef struct loading {
    scope *s;
    registry *r;
    plugin *loaded;
    const char *refusal;
} loading;

static axfold_status register_operation(void *user, const axfold_operation *offered) {
    static const axfold_port *const no_ports[] = {NULL};
    loading *l = user;
    axfold_operation about;
    axfold_adopt(&about, sizeof about, offered);
    if (!about.name || !about.plan || !about.run) {
        l->refusal = "one of its operations lacks its size, name, plan or run";
        return AXFOLD_INVALID;
    }
    /* Axfold's own gives way, or each operation that it gains could break somebody's plugin. */
    const operation *taken = registry_find(l->r, about.name);
    if (taken && taken->owner != l->r->builtin) {
        l->refusal = scope_format(l->s, "the operation %s is already in %s",
                                  quoted(l->s, about.name), taken->owner->file);
        return AXFOLD_INVALID;
    }
    about.summary = about.summary ? about.summary : "";
    about.help = about.help ? about.help : "";
    about.inputs = about.inputs ? about.inputs : no_ports;
    about.parameters = about.parameters ? about.parameters : no_ports;
    about.results = about.results ? about.results : no_ports;
    operation *added = scope_alloc(l->s, 1, sizeof *added);
    *added = (operation){about, offered, l->loaded};
    table_put(l->s, &l->r->operations, about.name, added);
    if (!taken) {
        names_add(l->s, &l->r->names, about.name);
    }
    return AXFOLD_OK;
}

static bool unavailable(scope *s, const char *file, const char *why) {
    return FAIL(s, AXFOLD_UNAVAILABLE, NOWHERE, "cannot load the plugin %s: %s", quoted(s, file),
                why);
}

static bool enter(scope *s, registry *r, plugin *loaded) {
    /* ISO C has no cast from an object pointer to a function pointer. */
    axfold_entry_function entry = NULL;
    void *symbol = dlsym(loaded->library, AXFOLD_ENTRY_SYMBOL);
    memcpy(&entry, &symbol, sizeof entry);
    if (!entry) {
        return unavailable(
            s, loaded->file,
            "it is a library but no plugin: it does not export " AXFOLD_ENTRY_SYMBOL);
    }
    loading l = {s, r, loaded, NULL};
    axfold_host host = {sizeof host, FIRST_ABI_VERSION, &l, register_operation};
    axfold_error error = NO_ERROR;
    const axfold_plugin *offered = NULL;
    bool entered = succeeded(s, entry(&host, &offered, &error), &error, NOWHERE);
    axfold_plugin *table = &loaded->table;
    axfold_adopt(table, sizeof *table, offered);
    /* First, as nothing else in the tables of another major version can be judged. */
    if (table->abi_version && table->abi_version >> 16 != AXFOLD_ABI_MAJOR) {
        return unavailable(s, loaded->file,
                           scope_format(s,
                                        "it serves interface version %u.%u, and this command "
                                        "has %d.%d",
                                        table->abi_version >> 16, table->abi_version & 0xffff,
                                        AXFOLD_ABI_MAJOR, AXFOLD_ABI_MINOR));
    }
    if (!entered || l.refusal) {
        return unavailable(s, loaded->file, l.refusal ? l.refusal : s->message);
    }
    return (table->abi_version && table->name && table->version) ||
           unavailable(s, loaded->file, "its table lacks its size, name or versions");
}

/* What is plainly wrong with the file, or NULL. dlopen would wait on a pipe, and die of SIGBUS on a
 * library that is cut short. */
static const char *file_problem(const char *path) {
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) {
        return strerror(errno);
    }
    struct stat about;
    ElfW(Ehdr) head;
    bool is_library = fstat(descriptor, &about) == 0 && S_ISREG(about.st_mode) &&
                      read(descriptor, &head, sizeof head) == sizeof head &&
                      memcmp(head.e_ident, ELFMAG, SELFMAG) == 0;
    close(descriptor);
    if (!is_library) {
        return "it is not a shared library";
    }
    /* Linkers put the table of sections last. */
    bool is_cut = head.e_ehsize == sizeof head && head.e_shoff > (uint64_t)about.st_size;
    return is_cut ? "the file is cut short" : NULL;
}

/* Libraries are never closed: the command is about to end when it is done with them. */
static bool load(scope *s, registry *r, const char *file, const axfold_options *options) {
    /* Without a slash, dlopen would search the system's folders instead of this one. */
    const char *path = strchr(file, '/') ? file : scope_format(s, "./%s", file);
    const char *problem = file_problem(path);
    if (problem) {
        return unavailable(s, file, problem);
    }
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        const char *why = dlerror();
        const char *prefix = scope_format(s, "%s: ", path);
        size_t length = strlen(prefix);
        return unavailable(s, file, strncmp(why, prefix, length) == 0 ? why + length : why);
    }
    plugin **end = &r->builtin;
    for (; *end; end = &(*end)->next) {
        if ((*end)->library == library) {
            return true;
        }
    }
    plugin *loaded = scope_alloc(s, 1, sizeof *loaded);
    *loaded = (plugin){.file = file, .library = library};
    *end = loaded;
    if (!enter(s, r, loaded)) {
        return false;
    }
    axfold_error error = NO_ERROR;
    return !loaded->table.create_context ||
           succeeded(s, loaded->table.create_context(options, &loaded->context, &error), &error,
                     NOWHERE);
}

/* "/opt/bin" and "../lib" give "/opt/lib/libaxfold.so". The folder has no symbolic links. */
static const char *plugin_from(scope *s, const char *folder, const char *way) {
    char *start = scope_copy(s, folder, strlen(folder));
    for (; strncmp(way, "../", 3) == 0 && strchr(start, '/'); way += 3) {
        *strrchr(start, '/') = '\0';
    }
    return scope_format(s, "%s/%s/libaxfold.so", start, way);
}

/* Found from the executable, so that the tree can move. */
static bool load_builtin(scope *s, registry *r, const axfold_options *options) {
    char folder[PATH_MAX] = "";
    if (readlink("/proc/self/exe", folder, sizeof folder - 1) < 0 || !strchr(folder, '/')) {
        return FAIL(s, AXFOLD_UNAVAILABLE, NOWHERE, "cannot find the plugin: /proc/self/exe: %s",
                    strerror(errno));
    }
    *strrchr(folder, '/') = '\0';
    const char *file = plugin_from(s, folder, INSTALLED_PLUGIN_FOLDER);
    const char *built = plugin_from(s, folder, BUILT_PLUGIN_FOLDER);
    if (access(file, F_OK) != 0 && strcmp(file, built) != 0) {
        if (access(built, F_OK) != 0) {
            return FAIL(s, AXFOLD_UNAVAILABLE, NOWHERE, "cannot find the plugin at %s or at %s",
                        quoted(s, file), quoted(s, built));
        }
        file = built;
    }
    if (!load(s, r, file, options)) {
        return false;
    }
    const axfold_plugin *table = &r->builtin->table;
    r->files = table->extension ? table->extension(AXFOLD_FILES_EXTENSION) : NULL;
    return (r->files && table->copy && table->backends) ||
           unavailable(s, file, "it lacks the services that the command needs");
}

bool registry_open(scope *s, registry *r, const name_list *extra, const axfold_options *options) {
    *r = (registry){0};
    bool ok = load_builtin(s, r, options);
    for (size_t i = 0; ok && i < extra->count; i++) {
        ok = load(s, r, extra->items[i], options);
    }
    return ok;
}

void registry_close(registry *r) {
    for (const plugin *each = r->builtin; each; each = each->next) {
        if (each->context && each->table.destroy_context) {
            each->table.destroy_context(each->context);
        }
    }
    r->builtin = NULL;
}

axfold_status registry_begin(const registry *r, bool force, axfold_outputs **outputs,
                             axfold_error *error) {
    /* Without the other plugins, the same text may name Axfold's own operations. */
    uint64_t flags = (force ? AXFOLD_FORCE : 0U) | (r->builtin->next ? AXFOLD_NO_SEAL : 0U);
    return r->files->begin(r->builtin->context, flags, outputs, error);
}

const operation *registry_find(const registry *r, const char *name) {
    return table_get(r->operations, name);
}

const operation *registry_need(scope *s, const registry *r, const char *name, place where) {
    const operation *found = registry_find(r, name);
    for (size_t i = 0; !found && i < r->names.count; i++) {
        if (strcasecmp(r->names.items[i], name) == 0) {
            found = registry_find(r, r->names.items[i]);
        }
    }
    if (!found) {
        scope_fail(s, AXFOLD_INVALID, where, "unknown operation %s%s", quoted(s, name),
                   suggest(s, name, r->names.items));
    }
    return found;
}
