#include "egress/issuer.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <string.h>

enum {
    LEAVES_MAX = 1024,
    DAY = 24 * 60 * 60,
    LIFETIME = 365 * DAY, /* some clients refuse a leaf that lasts over 398 days */
};

struct extension {
    int name;
    const char *value;
};

/* Strict verifiers, such as Python's since 3.13, want every one of these (RFC 5280, 4.2). */
static const struct extension of_authority[] = {
    {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
    {NID_key_usage, "critical,keyCertSign,cRLSign"},
    {NID_subject_key_identifier, "hash"},
    {NID_authority_key_identifier, "keyid:always"},
    {0},
};
static const struct extension of_leaf[] = {
    {NID_basic_constraints, "critical,CA:FALSE"},
    {NID_key_usage, "critical,digitalSignature"},
    {NID_ext_key_usage, "serverAuth"},
    {NID_subject_key_identifier, "hash"},
    {NID_authority_key_identifier, "keyid:always"},
    {0},
};

static bool extend(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
    X509V3_CTX context = {0};
    bool done = true;

    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (; done && extensions->value; extensions++) {
        X509_EXTENSION *made =
            X509V3_EXT_nconf_nid(NULL, &context, extensions->name, extensions->value);

        done = made && X509_add_ext(certificate, made, -1);
        X509_EXTENSION_free(made);
    }
    return done;
}

static bool name_part(X509 *certificate, int part, const char *text)
{
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), part, MBSTRING_ASC,
                                      (const unsigned char *)text, -1, -1, 0);
}

static bool draft(X509 *certificate, EVP_PKEY *key, const char *name)
{
    uint64_t serial;

    return RAND_bytes((unsigned char *)&serial, sizeof serial) == 1 &&
           X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
           X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY) &&
           X509_gmtime_adj(X509_getm_notAfter(certificate), LIFETIME) &&
           X509_set_pubkey(certificate, key) &&
           name_part(certificate, NID_organizationName, "agent-sandbox") &&
           (strlen(name) > ub_common_name || name_part(certificate, NID_commonName, name));
}

static bool sign(X509 *certificate, X509 *issuer, EVP_PKEY *key, const struct extension *extensions)
{
    return X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
           extend(certificate, issuer, extensions) && X509_sign(certificate, key, EVP_sha256());
}

static bool make_authority(struct asb_issuer *issuer)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    uint32_t mark = 0;
    char name[64];
    bool done = key && certificate && RAND_bytes((unsigned char *)&mark, sizeof mark) == 1;

    /* Issuers are looked up by name, and a bundle may hold those of several runs. */
    snprintf(name, sizeof name, "agent-sandbox run %08x", mark);
    if (!done || !draft(certificate, key, name) ||
        !sign(certificate, certificate, key, of_authority)) {
        X509_free(certificate);
        EVP_PKEY_free(key);
        return false;
    }
    *issuer = (struct asb_issuer){key, certificate, .leaves = {.value_size = sizeof(X509 *)}};
    return true;
}

int asb_issuer_start(struct asb_issuer *issuer, struct asb_buffer *pem, struct asb_error *error)
{
    BIO *memory = BIO_new(BIO_s_mem());
    bool done = memory && (issuer->certificate || make_authority(issuer)) &&
                PEM_write_bio_X509(memory, issuer->certificate);
    char *text = NULL;

    if (done) {
        long length = BIO_get_mem_data(memory, &text);

        asb_buffer_add(pem, text, (size_t)length);
    }
    BIO_free(memory);
    if (done && asb_buffer_status(pem) == 0)
        return 0;

    const char *reason = ERR_reason_error_string(ERR_peek_error()) ?: "out of memory";

    ERR_clear_error();
    return asb_fail(error, EIO, "cannot make the run's certificate authority: %s", reason);
}

static X509 *make_leaf(struct asb_issuer *issuer, const struct asb_host *host)
{
    char name[sizeof "DNS:" + ASB_HOST_SIZE];
    const struct extension alternative[] = {{NID_subject_alt_name, name}, {0}};
    X509 *leaf = X509_new();

    snprintf(name, sizeof name, "%s:%s", host->family ? "IP" : "DNS", host->text);
    if (leaf && draft(leaf, issuer->leaf_key, host->text) &&
        extend(leaf, issuer->certificate, alternative) &&
        sign(leaf, issuer->certificate, issuer->key, of_leaf))
        return leaf;
    X509_free(leaf);
    return NULL;
}

static int free_leaf(void *context, const char *key, void *value)
{
    (void)context;
    (void)key;
    X509_free(*(X509 **)value);
    return 0;
}

static X509 *leaf_for(struct asb_issuer *issuer, const struct asb_host *host)
{
    if (issuer->leaves.count >= LEAVES_MAX) {
        asb_map_each(&issuer->leaves, free_leaf, NULL);
        asb_map_release(&issuer->leaves);
        issuer->leaves = (struct asb_map){.value_size = sizeof(X509 *)};
    }

    X509 **slot = asb_map_insert(&issuer->leaves, host->text, strlen(host->text));

    if (slot && !*slot)
        *slot = make_leaf(issuer, host);
    return slot ? *slot : NULL;
}

static int choose_protocol(SSL *tls, const unsigned char **chosen, unsigned char *chosen_length,
                           const unsigned char *offered, unsigned offered_length, void *context)
{
    static const unsigned char spoken[] = "\x08http/1.1\x08http/1.0";

    (void)tls;
    (void)context;
    if (SSL_select_next_proto((unsigned char **)chosen, chosen_length, spoken, sizeof spoken - 1,
                              offered, offered_length) == OPENSSL_NPN_NEGOTIATED)
        return SSL_TLSEXT_ERR_OK;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *make_context(void)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());

    if (!context)
        return NULL;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    /* This leg never leaves the machine, and its cipher bounds the speed of a download. */
    SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:"
                                      "TLS_CHACHA20_POLY1305_SHA256");
    SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);
    /* A session of one host must not be resumed as another's. */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(context, 0);
    return context;
}

SSL *asb_issuer_accept(struct asb_issuer *issuer, const struct asb_host *host)
{
    if (!issuer->certificate)
        return NULL;
    if (!issuer->leaf_key)
        issuer->leaf_key = EVP_EC_gen("P-256");
    if (!issuer->context)
        issuer->context = make_context();

    X509 *leaf = issuer->leaf_key && issuer->context ? leaf_for(issuer, host) : NULL;
    SSL *tls = leaf ? SSL_new(issuer->context) : NULL;

    if (!tls || !SSL_use_cert_and_key(tls, leaf, issuer->leaf_key, NULL, 1)) {
        SSL_free(tls);
        return NULL;
    }
    SSL_set_accept_state(tls);
    return tls;
}
