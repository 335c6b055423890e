#include "classifier/runtime.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "classifier/ort.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static const char *const known_inputs[ASB_INPUT_KINDS] = {"input_ids", "attention_mask",
                                                          "token_type_ids"};

static bool failed(const struct asb_ort_api *api, void *status, struct asb_error *error)
{
    if (!status)
        return false;
    asb_fail(error, EIO, "ONNX Runtime: %s", api->error_message(status));
    api->release_status(status);
    return true;
}

int asb_runtime_load(struct asb_runtime *runtime, const struct asb_buffer *library,
                     struct asb_error *error)
{
    /* From memory, so that what is loaded is what was checked. */
    ASB_AUTO_CLOSE int fd = memfd_create("onnxruntime", MFD_CLOEXEC);
    int result = fd < 0 ? -errno : asb_write_all(fd, library->data, library->length);
    char path[32];

    if (result < 0)
        return asb_fail_system(error, result, "cannot load ONNX Runtime");
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const struct asb_ort_base *(*base)(void) = handle ? dlsym(handle, "OrtGetApiBase") : NULL;
    if (!base)
        return asb_fail(error, ELIBBAD,
                        "cannot load ONNX Runtime, which needs glibc 2.28 and libstdc++: %s",
                        dlerror());
    const struct asb_ort_api *api = runtime->api = base()->api(ASB_ORT_VERSION);
    if (failed(api, api->create_environment(ASB_ORT_LOG_FATAL, "", &runtime->environment), error) ||
        failed(api, api->disable_telemetry(runtime->environment), error) ||
        failed(api,
               api->create_cpu_memory_info(ASB_ORT_DEVICE_ALLOCATOR, ASB_ORT_DEFAULT_MEMORY,
                                           &runtime->memory),
               error))
        return -EIO;
    return 0;
}

static int add_input(struct asb_runtime *runtime, const char *name, struct asb_error *error)
{
    for (int kind = 0; kind < ASB_INPUT_KINDS && runtime->input_count < ASB_INPUT_KINDS; kind++) {
        if (strcmp(name, known_inputs[kind]) == 0) {
            runtime->input_names[runtime->input_count] = known_inputs[kind];
            runtime->input_kinds[runtime->input_count++] = kind;
            return 0;
        }
    }
    return asb_fail(error, ENOTSUP, "it takes an input '%s', and only %s, %s and %s are supported",
                    name, known_inputs[0], known_inputs[1], known_inputs[2]);
}

static int read_names(struct asb_runtime *runtime, struct asb_error *error)
{
    const struct asb_ort_api *api = runtime->api;
    void *allocator;
    size_t count;
    int result = 0;

    if (failed(api, api->default_allocator(&allocator), error) ||
        failed(api, api->input_count(runtime->session, &count), error) ||
        failed(api, api->output_name(runtime->session, 0, allocator, &runtime->output), error))
        return -EIO;
    for (size_t i = 0; i < count && result == 0; i++) {
        char *name;

        if (failed(api, api->input_name(runtime->session, i, allocator, &name), error))
            return -EIO;
        result = add_input(runtime, name, error);
        if (failed(api, api->allocator_free(allocator, name), error))
            return -EIO;
    }
    return result;
}

int asb_runtime_open(struct asb_runtime *runtime, const struct asb_buffer *model,
                     struct asb_error *error)
{
    const struct asb_ort_api *api = runtime->api;
    void *options;

    if (failed(api, api->create_session_options(&options), error))
        return -EIO;
    bool refused = failed(api, api->set_intra_op_threads(options, 1), error) ||
                   failed(api,
                          api->create_session_from_array(runtime->environment, model->data,
                                                         model->length, options, &runtime->session),
                          error);
    api->release_session_options(options);
    return refused ? -EIO : read_names(runtime, error);
}

static int read_result(const struct asb_runtime *runtime, struct asb_tensor *output,
                       struct asb_error *error)
{
    const struct asb_ort_api *api = runtime->api;
    void *layout;
    void *values = NULL;
    int type = 0;

    if (failed(api, api->tensor_type_and_shape(runtime->result, &layout), error))
        return -EIO;
    bool refused =
        failed(api, api->element_type(layout, &type), error) ||
        failed(api, api->dimension_count(layout, &output->rank), error) ||
        failed(api, api->dimensions(layout, output->shape, ASB_COUNT(output->shape)), error) ||
        failed(api, api->tensor_data(runtime->result, &values), error);
    api->release_type_and_shape(layout);
    output->values = values;
    if (refused)
        return -EIO;
    return type == ASB_ORT_FLOAT ? 0 : asb_fail(error, ENOTSUP, "its first output is not float32");
}

int asb_runtime_run(struct asb_runtime *runtime, const struct asb_tokenizer *tokenizer,
                    const struct asb_token *tokens, size_t count, struct asb_tensor *output,
                    struct asb_error *error)
{
    const struct asb_ort_api *api = runtime->api;
    const int64_t shape[] = {1, (int64_t)count + 2};
    int64_t rows[ASB_INPUT_KINDS][ASB_PASSAGE_TOKENS + 2] = {[ASB_INPUT_IDS] = {tokenizer->first}};
    void *inputs[ASB_INPUT_KINDS] = {0};
    bool refused = false;

    for (size_t i = 0; i < count; i++)
        rows[ASB_INPUT_IDS][i + 1] = tokens[i].id;
    rows[ASB_INPUT_IDS][count + 1] = tokenizer->last;
    for (size_t i = 0; i < count + 2; i++)
        rows[ASB_INPUT_MASK][i] = 1;
    api->release_value(runtime->result);
    runtime->result = NULL;
    for (size_t i = 0; i < runtime->input_count && !refused; i++)
        refused = failed(api,
                         api->create_tensor_with_data(
                             runtime->memory, rows[runtime->input_kinds[i]],
                             (count + 2) * sizeof(int64_t), shape, 2, ASB_ORT_INT64, &inputs[i]),
                         error);
    refused =
        refused || failed(api,
                          api->run(runtime->session, NULL, runtime->input_names, inputs,
                                   runtime->input_count, &runtime->output, 1, &runtime->result),
                          error);
    for (size_t i = 0; i < runtime->input_count; i++)
        api->release_value(inputs[i]);
    return refused ? -EIO : read_result(runtime, output, error);
}
