/* The memory and the failure of one piece of work. A function that takes a scope allocates from it,
 * and if it returns false or NULL it has left the reason there. */
#ifndef HOST_SCOPE_H
#define HOST_SCOPE_H

#include <axfold/axfold.h>

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

/* Where something was typed. Lines and columns count from 1. The command line has no file. */
typedef struct place {
    const char *file;
    int line;
    int column;
} place;

#define NOWHERE ((place){NULL, 0, 0})

typedef struct scope {
    struct block *blocks;
    axfold_status status;
    place where;
    const char *message;
} scope;

void scope_free(scope *s);

/* Zeroed. Never NULL: the command holds only small things, and ends if it cannot have them. */
void *scope_alloc(scope *s, size_t count, size_t size) __attribute__((returns_nonnull));
/* Makes room for one more item and a zeroed one after it, in an array that began as NULL. */
void *scope_grow(scope *s, const void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));
char *scope_copy(scope *s, const char *text, size_t length) __attribute__((returns_nonnull));
char *scope_format(scope *s, const char *format, ...) PRINTF_LIKE(2)
    __attribute__((returns_nonnull));
/* 'text', cut short if it would drown a message. */
const char *quoted(scope *s, const char *text);
_Noreturn void out_of_memory(void);

void scope_fail(scope *s, axfold_status status, place where, const char *format, ...)
    PRINTF_LIKE(4);
/* Macros, so that compilers and analysers see the false. A mistake is the user's. */
#define FAIL(s, status, where, ...) (scope_fail(s, status, where, __VA_ARGS__), false)
#define MISTAKE(s, where, ...) FAIL(s, AXFOLD_INVALID, where, __VA_ARGS__)

#define NO_ERROR ((axfold_error){.struct_size = sizeof(axfold_error)})
/* Whether a call to a plugin succeeded. If not, its error becomes the scope's. */
bool succeeded(scope *s, axfold_status status, const axfold_error *error, place where);

int exit_code(axfold_status status);

#endif
