/* The files that a pattern matches. */
#include "io/io.h"
#include "io/text.h"

#include <axfold/helpers.h>

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

static const char digits[] = "0123456789";

/* Runs of digits compare as numbers, and all else byte by byte, whatever the locale. */
static int compare_naturally(const void *left, const void *right) {
    const char *const first = *(char *const *)left;
    const char *const second = *(char *const *)right;
    for (const char *a = first, *b = second; *a || *b;) {
        if (!strspn(a, digits) || !strspn(b, digits)) {
            if (*a != *b) {
                return (unsigned char)*a - (unsigned char)*b;
            }
            a++;
            b++;
            continue;
        }
        a += strspn(a, "0");
        b += strspn(b, "0");
        size_t length = strspn(a, digits);
        size_t other = strspn(b, digits);
        int order = length != other ? (length < other ? -1 : 1) : strncmp(a, b, length);
        if (order != 0) {
            return order;
        }
        a += length;
        b += length;
    }
    return strcmp(first, second);
}

static _Thread_local char unreadable[1024];

/* A folder that cannot be listed might hold matches, which must not go missing in silence. */
static int note_folder(const char *folder, int code) {
    if (code == ENOENT || code == ENOTDIR) {
        return 0;
    }
    snprintf(unreadable, sizeof unreadable, "%s: %s", folder, strerror(code));
    return 1;
}

/* Whether a whole part of the name is `**`, with which shells and Python span folders. */
static bool is_recursive(const char *pattern) {
    for (const char *at = strstr(pattern, "**"); at; at = strstr(at + 1, "**")) {
        if ((at == pattern || at[-1] == '/') && (at[2] == '/' || at[2] == '\0')) {
            return true;
        }
    }
    return false;
}

axfold_status io_match(const char *pattern, io_matches *matches, axfold_error *error) {
    *matches = (io_matches){0};
    if (is_recursive(pattern)) {
        return AXFOLD_FAIL(error, AXFOLD_INVALID, NULL,
                           "%s: ** does not span folders here; give one * for each level", pattern);
    }
    glob_t *found = calloc(1, sizeof *found);
    int code = found ? glob(pattern, GLOB_NOSORT, note_folder, found) : GLOB_NOSPACE;
    matches->owner = found;
    if (code == 0) {
        qsort((void *)found->gl_pathv, found->gl_pathc, sizeof *found->gl_pathv, compare_naturally);
        matches->count = (int64_t)found->gl_pathc;
        matches->files = (const char *const *)found->gl_pathv;
        return AXFOLD_OK;
    }
    io_free_matches(matches);
    if (code == GLOB_NOMATCH) {
        return AXFOLD_FAIL(error, AXFOLD_BAD_INPUT, NULL, "no file matches %s", pattern);
    }
    return code == GLOB_ABORTED ? AXFOLD_FAIL(error, AXFOLD_BAD_INPUT, NULL,
                                              "cannot look for %s in %s", pattern, unreadable)
                                : IO_NO_MEMORY(error);
}

void io_free_matches(io_matches *matches) {
    if (matches->owner) {
        globfree(matches->owner);
        free(matches->owner);
    }
    *matches = (io_matches){0};
}
