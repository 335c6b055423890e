/* The injection patterns: any bytes get a score, and signals that lie in the text, in order. */
#include "scan/injection.h"

#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static struct asb_injection *injection;
    ASB_AUTO(asb_signals_release) struct asb_signals signals = {0};
    double score;

    injection = injection ? injection : asb_injection_new();
    if (!injection ||
        asb_injection_find(injection, (const char *)bytes, length, 0, &signals, &score) < 0)
        abort();
    if (score < 0 || score > 1 || (score > 0) != (signals.count > 0))
        abort();
    for (size_t i = 0; i < signals.count; i++) {
        const struct asb_signal *signal = &signals.items[i];

        if (signal->start >= signal->end || signal->end > length || signal->weight > score + 1e-9 ||
            (i > 0 && signal->start < signal[-1].start))
            abort();
    }
    return 0;
}
