#include "classifier/shorten.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The Protocol Buffers keys of onnx.proto: a field's number, and 2 for "has a length". */
enum {
    MODEL_GRAPH = 7 << 3 | 2,
    GRAPH_NODE = 1 << 3 | 2,
    GRAPH_OUTPUT = 12 << 3 | 2,
    NODE_OUTPUT = 2 << 3 | 2,
    VALUE_NAME = 1 << 3 | 2,
};

struct bytes {
    const char *at, *end;
};

struct field {
    uint64_t key;
    struct bytes whole, contents;
};

static uint64_t take_number(struct bytes *rest)
{
    uint64_t number = 0;

    for (unsigned shift = 0; rest->at < rest->end && shift < 64; shift += 7) {
        number |= (uint64_t)(*rest->at & 0x7f) << shift;
        if (!(*rest->at++ & 0x80))
            break;
    }
    return number;
}

/* These messages have only numbers, and fields with a length. */
static bool take_field(struct bytes *rest, struct field *field)
{
    const char *start = rest->at;
    uint64_t key = take_number(rest);
    uint64_t number = take_number(rest);
    uint64_t length = (key & 7) == 2 ? number : 0;

    if (key == 0 || length > (size_t)(rest->end - rest->at))
        return false;
    *field = (struct field){key, {start, rest->at + length}, {rest->at, rest->at + length}};
    rest->at += length;
    return true;
}

/* A graph may come in several fields, which a reader joins. So each piece gets its own. */
static void add_to_graph(struct asb_buffer *out, const char *piece, size_t length)
{
    size_t rest = length;

    asb_buffer_add_byte(out, MODEL_GRAPH);
    for (; rest >= 0x80; rest >>= 7)
        asb_buffer_add_byte(out, (char)(rest | 0x80));
    asb_buffer_add_byte(out, (char)rest);
    asb_buffer_add(out, piece, length);
}

static bool makes(struct bytes node, const char *name)
{
    for (struct field field; take_field(&node, &field);)
        if (field.key == NODE_OUTPUT && field.contents.at + strlen(name) == field.contents.end &&
            memcmp(field.contents.at, name, strlen(name)) == 0)
            return true;
    return false;
}

/* Nodes come in an order in which they can run, so none after the one for `name` is needed. */
static bool copy_graph(struct bytes graph, const char *name, struct asb_buffer *out)
{
    bool reached = false;

    for (struct field field; take_field(&graph, &field);) {
        if (field.key == GRAPH_OUTPUT || (field.key == GRAPH_NODE && reached))
            continue;
        add_to_graph(out, field.whole.at, (size_t)(field.whole.end - field.whole.at));
        reached |= field.key == GRAPH_NODE && makes(field.contents, name);
    }
    return reached;
}

int asb_shorten_encoder(const struct asb_buffer *whole, unsigned layers, struct asb_buffer *out,
                        struct asb_error *error)
{
    struct bytes model = {whole->data, whole->data + whole->length};
    char output[96] = {GRAPH_OUTPUT, 0, VALUE_NAME};
    char *name = output + 4;
    int length = snprintf(name, sizeof output - 4,
                          "/encoder/layer.%u/output/LayerNorm/Add_1_output_0", layers - 1);
    bool reached = false;

    if (!asb_buffer_reserve(out, whole->length + whole->length / 64))
        return asb_fail_system(error, out->status, "cannot load the encoder");
    for (struct field field; take_field(&model, &field);) {
        if (field.key == MODEL_GRAPH)
            reached |= copy_graph(field.contents, name, out);
        else
            asb_buffer_add(out, field.whole.at, (size_t)(field.whole.end - field.whole.at));
    }
    output[1] = (char)(length + 2);
    output[3] = (char)length;
    add_to_graph(out, output, (size_t)length + 4);
    if (!reached)
        return asb_fail(error, EPROTO, "the encoder has no layer %u", layers);
    return out->status < 0 ? asb_fail_system(error, out->status, "cannot load the encoder") : 0;
}
