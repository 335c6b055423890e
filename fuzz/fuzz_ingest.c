/* A libFuzzer target for what the server and `verify` take from others: receipts and proofs. */
#include "base/cleanup.h"
#include "harness.h"
#include "ledger/countersign.h"
#include "server/ingest/survey.h"

#include <jansson.h>
#include <string.h>

static ssize_t read_at(void *fd, uint64_t offset, char *bytes, size_t size)
{
    return pread(*(int *)fd, bytes, size, (off_t)offset);
}

/* The server must accept nothing that `verify` would not. */
static void check_receipt(int fd, size_t size)
{
    ASB_AUTO(asb_receipt_survey_release)
    struct asb_receipt_survey survey = {{.read = read_at, .source = &fd}};
    ASB_AUTO(asb_checkpoint_release) struct asb_checkpoint checkpoint = {0};
    struct asb_event_file file = {fd};
    json_auto_t *members = NULL;
    struct asb_error error;

    if (asb_receipt_survey_take(&survey, size, 1 << 20, &error) < 0)
        return;
    json_auto_t *layout = json_loads(survey.layout.data, JSON_REJECT_DUPLICATES, NULL);
    if (!layout || asb_event_file_survey(&file, &members, &error) < 0 ||
        asb_checkpoint_check(&checkpoint, members, &error) < 0 || file.start != survey.file.start ||
        file.end != survey.file.end)
        abort();
}

/* Nobody has the private half of this key. */
static void check_proofs(const char *text)
{
    const struct asb_public_key key = {{9}};
    struct asb_countersignature found;
    struct asb_error error;

    if (asb_countersign_check(text, &(struct asb_checkpoint){0}, "run", &key, &found, &error) ==
            0 ||
        asb_log_check_growth(text, &(struct asb_merkle_head){1}, &key, &found.log, &error) == 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ASB_AUTO_FREE char *text = fuzz_text(data, size);
    ASB_AUTO_CLOSE int fd = fuzz_memory_file(data, size);

    check_proofs(text);
    fuzz_trust_signatures(true);
    check_receipt(fd, size);
    return 0;
}
