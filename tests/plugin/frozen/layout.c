/* The numbers of interface 1.0 on 64-bit systems. They are checked against the frozen header and
 * today's, and never change: a later version adds lines. */
#include <axfold/axfold.h>

#include <assert.h>
#include <stddef.h>

#define HOLDS(condition) static_assert(sizeof(void *) != 8 || (condition), #condition)
#define AT(type, field, offset, bytes)                                                             \
    HOLDS(offsetof(type, field) == (offset) && sizeof(((type *)0)->field) == (bytes))
#define GROWS(type, bytes) HOLDS(sizeof(type) >= (bytes))
#define FIXED(type, bytes) HOLDS(sizeof(type) == (bytes))
#define IS(name, value) static_assert((name) == (value), #name)

/* NOLINTBEGIN(bugprone-sizeof-expression) */
AT(axfold_error, struct_size, 0, 4);
AT(axfold_error, status, 4, 4);
AT(axfold_error, argument, 8, 64);
AT(axfold_error, message, 72, 2048);
GROWS(axfold_error, 2120);

AT(axfold_device, device_type, 0, 4);
AT(axfold_device, device_id, 4, 4);
FIXED(axfold_device, 8);

AT(axfold_dtype, code, 0, 1);
AT(axfold_dtype, bits, 1, 1);
AT(axfold_dtype, lanes, 2, 2);
FIXED(axfold_dtype, 4);

AT(axfold_tensor, data, 0, 8);
AT(axfold_tensor, device, 8, 8);
AT(axfold_tensor, ndim, 16, 4);
AT(axfold_tensor, dtype, 20, 4);
AT(axfold_tensor, shape, 24, 8);
AT(axfold_tensor, strides, 32, 8);
AT(axfold_tensor, byte_offset, 40, 8);
FIXED(axfold_tensor, 48);

AT(axfold_value, struct_size, 0, 4);
AT(axfold_value, kind, 4, 4);
AT(axfold_value, integer, 8, 8);
AT(axfold_value, real, 16, 8);
AT(axfold_value, text, 24, 8);
AT(axfold_value, dataset, 32, 8);
AT(axfold_value, array, 40, 48);
AT(axfold_value, count, 88, 8);
AT(axfold_value, items, 96, 8);
AT(axfold_value, names, 104, 8);
AT(axfold_value, options, 112, 8);
AT(axfold_value, meta, 120, 8);
AT(axfold_value, release, 128, 8);
AT(axfold_value, owner, 136, 8);
GROWS(axfold_value, 144);

AT(axfold_options, struct_size, 0, 4);
AT(axfold_options, threads, 4, 4);
AT(axfold_options, backend, 8, 8);
AT(axfold_options, memory, 16, 8);
AT(axfold_options, device_memory, 24, 8);
AT(axfold_options, scratch_folder, 32, 8);
AT(axfold_options, settings, 40, 8);
AT(axfold_options, user, 48, 8);
AT(axfold_options, log, 56, 8);
AT(axfold_options, progress, 64, 8);
AT(axfold_options, cancelled, 72, 8);
GROWS(axfold_options, 80);

AT(axfold_port, struct_size, 0, 4);
AT(axfold_port, type, 4, 4);
AT(axfold_port, flags, 8, 8);
AT(axfold_port, name, 16, 8);
AT(axfold_port, help, 24, 8);
AT(axfold_port, default_text, 32, 8);
AT(axfold_port, choices, 40, 8);
GROWS(axfold_port, 48);

AT(axfold_call, struct_size, 0, 4);
AT(axfold_call, flags, 4, 4);
AT(axfold_call, arguments, 8, 8);
AT(axfold_call, backend, 16, 8);
AT(axfold_call, destination, 24, 8);
AT(axfold_call, stream, 32, 8);
GROWS(axfold_call, 40);

AT(axfold_operation, struct_size, 0, 4);
AT(axfold_operation, grade, 4, 4);
AT(axfold_operation, name, 8, 8);
AT(axfold_operation, summary, 16, 8);
AT(axfold_operation, help, 24, 8);
AT(axfold_operation, inputs, 32, 8);
AT(axfold_operation, parameters, 40, 8);
AT(axfold_operation, results, 48, 8);
AT(axfold_operation, plan, 56, 8);
AT(axfold_operation, run, 64, 8);
AT(axfold_operation, owner, 72, 8);
GROWS(axfold_operation, 80);

AT(axfold_host, struct_size, 0, 4);
AT(axfold_host, abi_version, 4, 4);
AT(axfold_host, user, 8, 8);
AT(axfold_host, register_operation, 16, 8);
GROWS(axfold_host, 24);

AT(axfold_plugin, struct_size, 0, 4);
AT(axfold_plugin, abi_version, 4, 4);
AT(axfold_plugin, name, 8, 8);
AT(axfold_plugin, version, 16, 8);
AT(axfold_plugin, create_context, 24, 8);
AT(axfold_plugin, destroy_context, 32, 8);
AT(axfold_plugin, copy, 40, 8);
AT(axfold_plugin, backends, 48, 8);
AT(axfold_plugin, extension, 56, 8);
AT(axfold_plugin, limits, 64, 8);
GROWS(axfold_plugin, 72);

AT(axfold_files, struct_size, 0, 4);
AT(axfold_files, reserved, 4, 4);
AT(axfold_files, describe, 8, 8);
AT(axfold_files, list, 16, 8);
AT(axfold_files, read, 24, 8);
AT(axfold_files, begin, 32, 8);
AT(axfold_files, protect, 40, 8);
AT(axfold_files, claim, 48, 8);
AT(axfold_files, write, 56, 8);
AT(axfold_files, commit, 64, 8);
AT(axfold_files, discard, 72, 8);
AT(axfold_files, unchanged, 80, 8);
GROWS(axfold_files, 88);

/* NOLINTEND(bugprone-sizeof-expression) */

/* A field can keep its place and size, and still change its type or its parameters. */
#ifndef __cplusplus
#define OF(type, field, ...)                                                                       \
    static_assert(_Generic(((type *)0)->field, __VA_ARGS__ : 1, default : 0), #type "." #field)
#define SLOT(type, field, ...) OF(type, field, axfold_status (*)(__VA_ARGS__, axfold_error *))
#define STEP(field)                                                                                \
    SLOT(axfold_operation, field, const axfold_operation *, axfold_context *, const axfold_call *, \
         axfold_value **)
#define IN const axfold_value *
OF(axfold_tensor, shape, int64_t *);
OF(axfold_tensor, strides, int64_t *);
OF(axfold_value, integer, int64_t);
OF(axfold_value, real, double);
OF(axfold_value, items, IN const *);
OF(axfold_value, release, void (*)(axfold_value *));
OF(axfold_options, log, void (*)(void *, int32_t, const char *));
OF(axfold_options, progress, void (*)(void *, uint64_t, uint64_t));
OF(axfold_options, cancelled, int32_t (*)(void *));
STEP(plan);
STEP(run);
OF(axfold_host, register_operation, axfold_status (*)(void *, const axfold_operation *));
SLOT(axfold_plugin, create_context, const axfold_options *, axfold_context **);
OF(axfold_plugin, destroy_context, void (*)(axfold_context *));
SLOT(axfold_plugin, copy, axfold_context *, IN, const char *, axfold_value **);
SLOT(axfold_plugin, backends, axfold_context *, axfold_value **);
OF(axfold_plugin, extension, const void *(*)(const char *));
SLOT(axfold_plugin, limits, axfold_context *, uint32_t *, uint64_t *);
SLOT(axfold_files, describe, axfold_context *, IN, axfold_value **);
SLOT(axfold_files, list, axfold_context *, IN, axfold_value **);
SLOT(axfold_files, read, axfold_context *, IN, axfold_value **);
SLOT(axfold_files, begin, axfold_context *, uint64_t, axfold_outputs **);
SLOT(axfold_files, protect, axfold_outputs *, IN);
SLOT(axfold_files, claim, axfold_outputs *, IN, IN, IN, int32_t *);
SLOT(axfold_files, write, axfold_outputs *, IN, IN, IN);
SLOT(axfold_files, commit, axfold_outputs *);
OF(axfold_files, discard, void (*)(axfold_outputs *));
SLOT(axfold_files, unchanged, axfold_context *, const char *, const char *, int32_t *);
#endif

IS(AXFOLD_ABI_MAJOR, 1);
IS(AXFOLD_MAX_RANK, 32);
IS(AXFOLD_OK, 0);
IS(AXFOLD_INTERNAL, 1);
IS(AXFOLD_INVALID, 2);
IS(AXFOLD_BAD_INPUT, 3);
IS(AXFOLD_UNAVAILABLE, 4);
IS(AXFOLD_NO_OUTPUT, 5);
IS(AXFOLD_UNSUPPORTED, 6);
IS(AXFOLD_NO_MEMORY, 7);
IS(AXFOLD_BUSY, 8);
IS(AXFOLD_CANCELLED, 9);
IS(AXFOLD_DEVICE_CPU, 1);
IS(AXFOLD_DEVICE_CUDA, 2);
IS(AXFOLD_DEVICE_CUDA_HOST, 3);
IS(AXFOLD_DEVICE_OPENMP, 12);
IS(AXFOLD_DEVICE_CUDA_MANAGED, 13);
IS(AXFOLD_TYPE_INT, 0);
IS(AXFOLD_TYPE_UINT, 1);
IS(AXFOLD_TYPE_FLOAT, 2);
IS(AXFOLD_TYPE_COMPLEX, 5);
IS(AXFOLD_TYPE_BOOL, 6);
IS(AXFOLD_NONE, 0);
IS(AXFOLD_BOOL, 1);
IS(AXFOLD_INTEGER, 2);
IS(AXFOLD_REAL, 3);
IS(AXFOLD_TEXT, 4);
IS(AXFOLD_ARRAY, 5);
IS(AXFOLD_FILE, 6);
IS(AXFOLD_LIST, 7);
IS(AXFOLD_RECORD, 8);
IS(AXFOLD_LOG_DEBUG, 0);
IS(AXFOLD_LOG_INFO, 1);
IS(AXFOLD_LOG_WARNING, 2);
IS(AXFOLD_PORT_OPERAND, 0);
IS(AXFOLD_PORT_OPERANDS, 1);
IS(AXFOLD_PORT_BOOL, 2);
IS(AXFOLD_PORT_INTEGER, 3);
IS(AXFOLD_PORT_REAL, 4);
IS(AXFOLD_PORT_TEXT, 5);
IS(AXFOLD_PORT_CHOICE, 6);
IS(AXFOLD_PORT_INTEGERS, 7);
IS(AXFOLD_PORT_AXES, 8);
IS(AXFOLD_REQUIRED, 1);
IS(AXFOLD_TAKES_FILES, 2);
IS(AXFOLD_TAKES_DEVICE, 4);
IS(AXFOLD_GRADE_NONE, 0);
IS(AXFOLD_GRADE_REPRODUCIBLE, 1);
IS(AXFOLD_GRADE_EXACT, 2);
IS(AXFOLD_FORCE, 1);
IS(AXFOLD_NO_SEAL, 2);
