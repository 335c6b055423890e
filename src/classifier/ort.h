/*
 * As much of ONNX Runtime's C interface as is used here. It is a table of functions that only ever
 * grows at its end. Most return a status, which is NULL for success.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    ASB_ORT_VERSION = 16,
    ASB_ORT_LOG_FATAL = 4,
    ASB_ORT_FLOAT = 1,
    ASB_ORT_INT64 = 7,
    ASB_ORT_DEVICE_ALLOCATOR = 0,
    ASB_ORT_DEFAULT_MEMORY = 0,
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration
#define ASB_ORT_UNUSED(first, last) void *unused_##first[(last) - (first) + 1]

struct asb_ort_api {
    ASB_ORT_UNUSED(0, 1);
    const char *(*error_message)(const void *status);
    void *(*create_environment)(int log_level, const char *name, void **out);
    ASB_ORT_UNUSED(4, 5);
    void *(*disable_telemetry)(const void *environment);
    ASB_ORT_UNUSED(7, 7);
    void *(*create_session_from_array)(const void *environment, const void *bytes, size_t length,
                                       const void *options, void **out);
    void *(*run)(void *session, const void *options, const char *const *input_names,
                 void *const *inputs, size_t input_count, char *const *output_names,
                 size_t output_count, void **outputs);
    void *(*create_session_options)(void **out);
    ASB_ORT_UNUSED(11, 23);
    void *(*set_intra_op_threads)(void *options, int count);
    ASB_ORT_UNUSED(25, 29);
    void *(*input_count)(const void *session, size_t *out);
    ASB_ORT_UNUSED(31, 35);
    void *(*input_name)(const void *session, size_t index, void *allocator, char **out);
    void *(*output_name)(const void *session, size_t index, void *allocator, char **out);
    ASB_ORT_UNUSED(38, 48);
    void *(*create_tensor_with_data)(const void *memory, void *data, size_t size,
                                     const int64_t *shape, size_t rank, int type, void **out);
    ASB_ORT_UNUSED(50, 50);
    void *(*tensor_data)(void *value, void **out);
    ASB_ORT_UNUSED(52, 59);
    void *(*element_type)(const void *layout, int *out);
    void *(*dimension_count)(const void *layout, size_t *out);
    void *(*dimensions)(const void *layout, int64_t *out, size_t count);
    ASB_ORT_UNUSED(63, 64);
    void *(*tensor_type_and_shape)(const void *value, void **out);
    ASB_ORT_UNUSED(66, 68);
    void *(*create_cpu_memory_info)(int allocator, int memory, void **out);
    ASB_ORT_UNUSED(70, 75);
    void *(*allocator_free)(void *allocator, void *address);
    ASB_ORT_UNUSED(77, 77);
    void *(*default_allocator)(void **out);
    ASB_ORT_UNUSED(79, 92);
    void (*release_status)(void *status);
    ASB_ORT_UNUSED(94, 95);
    void (*release_value)(void *value);
    ASB_ORT_UNUSED(97, 98);
    void (*release_type_and_shape)(void *layout);
    void (*release_session_options)(void *options);
};

_Static_assert(sizeof(struct asb_ort_api) == 101 * sizeof(void *), "the slots are miscounted");

/* What OrtGetApiBase() returns. */
struct asb_ort_base {
    const struct asb_ort_api *(*api)(uint32_t version);
};
