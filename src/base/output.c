#include "base/output.h"

#include "base/file.h"

enum {
    BATCH_SIZE = 64 << 10,
};

int asb_output_pace(struct asb_output *output)
{
    if (output->text.length < BATCH_SIZE && output->text.status == 0)
        return output->status;
    return asb_output_flush(output);
}

int asb_output_flush(struct asb_output *output)
{
    if (output->status == 0)
        output->status = asb_buffer_status(&output->text);
    if (output->status == 0 && output->fd >= 0)
        output->status = asb_write_all(output->fd, output->text.data, output->text.length);
    asb_buffer_truncate(&output->text, 0);
    return output->status;
}

void asb_output_release(struct asb_output *output)
{
    asb_buffer_release(&output->text);
}
