/*
 * A run with no sandbox, for tests that play the broker. It saves each NUL-terminated path on
 * stdin, and finishes at the end. "/new" starts a new saver; "/heap" prints the bytes in use.
 */
#include "base/cleanup.h"
#include "ledger/receipt.h"
#include "ledger/store.h"
#include "workspace/originals.h"
#include "workspace/snapshot.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>

static int serve(int folder, int workspace, struct asb_error *error)
{
    ASB_AUTO(asb_originals_release) struct asb_originals *originals = NULL;
    ASB_AUTO_FREE char *path = NULL;
    size_t capacity = 0;
    int result = asb_originals_open(folder, workspace, &originals);

    while (result == 0 && getdelim(&path, &capacity, '\0', stdin) > 0) {
        if (strcmp(path, "/heap") == 0) {
            struct mallinfo2 heap = mallinfo2();

            printf("%zu\n", heap.uordblks + heap.hblkhd);
            fflush(stdout);
        } else if (strcmp(path, "/new") == 0) {
            asb_originals_release(&originals);
            result = asb_originals_open(folder, workspace, &originals);
        } else {
            result = asb_originals_save(originals, path, error);
        }
    }
    return result;
}

static int watch(int folder, const struct asb_snapshot_scope *scope, struct asb_error *error)
{
    ASB_AUTO(asb_snapshot_release) struct asb_snapshot *before = NULL;
    ASB_AUTO(asb_snapshot_release) struct asb_snapshot *after = NULL;
    ASB_AUTO(asb_changes_release) struct asb_changes changes = {0};
    ASB_AUTO_CLOSE int workspace = open(scope->workspace, O_PATH | O_CLOEXEC);

    if (asb_snapshot_take(scope, NULL, &before, error) < 0 || serve(folder, workspace, error) < 0 ||
        asb_snapshot_take(scope, before, &after, error) < 0 ||
        asb_snapshot_compare(before, after, &changes) < 0)
        return -1;
    return asb_originals_finish(folder, workspace, &changes, error);
}

static int run(struct asb_error *error)
{
    ASB_AUTO(asb_state_release) struct asb_state state = {.fd = -1};
    ASB_AUTO(asb_key_free) struct asb_key *key = NULL;
    ASB_AUTO(asb_journal_free) struct asb_journal *journal = NULL;
    ASB_AUTO(asb_receipt_release) struct asb_receipt receipt = {0};
    char id[ASB_RUN_ID_SIZE];
    char workspace[PATH_MAX];

    if (!getcwd(workspace, sizeof workspace) || asb_state_open(&state, error) < 0 ||
        asb_key_load(&state, &key, error) < 0)
        return -1;
    ASB_AUTO_CLOSE int folder = asb_store_create(&state, id, error);
    if (folder < 0 ||
        asb_journal_create(folder, &(struct asb_journal_options){0}, &journal, error) < 0)
        return -1;
    receipt = (struct asb_receipt){journal, key, .run = {.id = id, .workspace = workspace}};
    if (asb_receipt_sign_opening(&receipt, error) < 0 ||
        asb_journal_publish(receipt.journal, error) < 0)
        return -1;
    return watch(folder, &(struct asb_snapshot_scope){workspace, getenv("HOME")}, error);
}

int main(void)
{
    struct asb_error error = {"out of memory"};

    if (run(&error) == 0)
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
