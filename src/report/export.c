#include "report/export.h"

int asb_report_finish(struct asb_output *output, struct asb_error *error)
{
    int result = asb_output_flush(output);

    return result < 0 ? asb_fail_system(error, result, "cannot write the report") : 0;
}
