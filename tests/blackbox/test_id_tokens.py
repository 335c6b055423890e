"""Principals from OIDC ID tokens: made with openssl, and by npm's oidc-provider on loopback."""

import http.client
import json
import ssl
import subprocess
import time
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from granting import (
    ALICE,
    WORK,
    Key,
    encode,
    issue,
    node_with,
    signing_input,
    under,
    without_none,
)

ISSUER = "https://issuer.test"
VARIABLE = "AGENT_SANDBOX_ID_TOKEN"
KINDS = ("rsa", "ec", "ed")


def openssl(*words, feed=None):
    return subprocess.run(["openssl", *words], input=feed, capture_output=True, check=True).stdout


class Issuer:
    """Its keys are named by their kid."""

    def __init__(self, folder):
        self.folder, self.edwards = folder, Key()
        self.keys = [self.edwards.jwk | {"kid": "ed"}]
        for kid, bits in (("rsa", "2048"), ("weak", "1024")):
            openssl("genrsa", "-out", folder / kid, bits)
            modulus = openssl("rsa", "-in", folder / kid, "-noout", "-modulus").decode()
            number = encode(bytes.fromhex(modulus.split("=")[1]))
            self.keys.append({"kty": "RSA", "kid": kid, "n": number, "e": "AQAB", "use": "sig"})
        openssl("ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", folder / "ec")
        point = openssl("pkey", "-in", folder / "ec", "-pubout", "-outform", "DER")[-64:]
        x, y = encode(point[:32]), encode(point[32:])
        self.keys.append({"kty": "EC", "kid": "ec", "crv": "P-256", "x": x, "y": y})
        rsa = self.keys[1]
        self.keys += [rsa | {"kid": "enc", "use": "enc"}, rsa | {"kid": "pss", "alg": "PS256"}]
        self.key_set = folder / "keys.json"
        self.key_set.write_text(json.dumps({"keys": self.keys}))

    def sign(self, signer, data):
        if signer == "ed":
            return self.edwards.sign(data)
        made = openssl("dgst", "-sha256", "-sign", self.folder / signer, feed=data)
        if signer != "ec":
            return made
        r, s = made[4 : 4 + made[3]], made[6 + made[3] :]
        return b"".join(int.from_bytes(half, "big").to_bytes(32, "big") for half in (r, s))

    def token(self, signer="rsa", header=None, **claims):
        now = int(time.time())
        algorithm = {"ec": "ES256", "ed": "EdDSA"}.get(signer, "RS256")
        header = {"alg": algorithm, "kid": signer, "typ": "JWT"} | (header or {})
        usual = {"iss": ISSUER, "aud": "sandbox", "sub": ALICE, "iat": now, "exp": now + 600}
        signed = signing_input(without_none(header), without_none(usual | claims))
        return f"{signed}.{encode(self.sign(signer, signed.encode()))}"


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    return Issuer(tmp_path_factory.mktemp("issuer"))


def configure(jail, issuer, **more):
    usual = {"issuer": ISSUER, "audience": "sandbox", "key_set": str(issuer.key_set)}
    jail.keys["identity"] = usual | more


def outcome(jail, token):
    """The principal that the token proves, or else "refused: " and why."""
    done = jail.exec("true", env=jail.env | {VARIABLE: token})
    assert done.returncode in (0, 126), done.stderr
    assert token.split(".")[1] not in jail.receipt.read_text() + done.stderr
    if done.returncode == 126:
        return "refused: " + jail.events(type="grant.refused")[0]["detail"]
    identity = jail.record()["run"]["identity"]
    assert identity["principal"]["proof"] == "oidc"
    assert identity["voucher"] == jail.keys["identity"]["issuer"]
    return identity["principal"]["name"]


def test_a_token_proves_its_subject_only_if_every_check_holds(one_jail, issuer):
    configure(one_jail, issuer)
    now, make = int(time.time()), issuer.token
    for token in [
        make("rsa"),
        make("ec", {"kid": None, "typ": None}),
        make("ed", aud=["other", "sandbox"], azp="sandbox", nbf=now + 5.5),
    ]:
        assert outcome(one_jail, token) == ALICE
    forged = [".".join([*make(k, sub="b").split(".")[:2], make(k).split(".")[2]]) for k in KINDS]
    for token, cause in [
        *((token, "signature is wrong") for token in forged),
        (make("weak"), "too weak"),
        (make(header={"alg": "none"}).rsplit(".", 1)[0] + ".", "algorithm 'none'"),
        (make(header={"alg": "HS256"}), "algorithm 'HS256'"),
        (make(header={"kid": "gone"}), "no RS256 key with its kid 'gone'"),
        (make(header={"kid": "enc"}), "no RS256 key"),
        (make(header={"kid": "pss"}), "no RS256 key"),
        (make("ec", {"alg": "ES384"}), "no ES384 key"),
        (make(header={"kid": None}), "which of several keys"),
        (make(header={"typ": "at+jwt"}), "no ID token's"),
        (make(header={"crit": ["x"]}), "crit"),
        (make(iss=ISSUER + "/"), "its issuer is"),
        (make(aud="sandbox2"), "its audience"),
        (make(aud=["other", "sandbox"]), "azp"),
        (make(azp="other"), "azp"),
        (make(exp=now - 1), "it expired"),
        (make(exp=None), "missing or not a time"),
        (make(nbf="soon"), "missing or not a time"),
        (make(nbf=now + 500), "not valid before"),
        (make(sub=None), "no subject"),
        (make(events={}), "reports an event"),
        (make(sub="a\x1b[2Jb"), "invisible character"),
    ]:
        assert cause in outcome(one_jail, token)


def test_the_claim_and_the_conditions_are_configurable(one_jail, issuer):
    job = {"sub": "repo:acme/shop:ref:refs/heads/main", "actor": "octo", "repository": "acme/shop"}
    configure(one_jail, issuer, principal_claim="actor", required_claims=["repository=acme/*"])
    assert outcome(one_jail, issuer.token(header={"x5t": "AA"}, **job)) == "octo"
    assert "required claim" in outcome(one_jail, issuer.token(**job | {"repository": "acme2/x"}))
    assert "no claim 'actor'" in outcome(one_jail, issuer.token(**job | {"actor": None}))

    more = {"authorized_party": "cli", "required_claims": ["groups=ops"]}
    configure(one_jail, issuer, principal_claim="email", **more)
    person = {"email": "b@c.test", "email_verified": True, "groups": ["dev", "ops"], "azp": "cli"}
    assert outcome(one_jail, issuer.token(**person)) == "b@c.test"
    assert "verified" in outcome(one_jail, issuer.token(**person | {"email_verified": False}))
    assert "azp" in outcome(one_jail, issuer.token(**person | {"azp": None}))


def test_a_token_and_a_grant_must_name_the_same_person(one_jail, issuer):
    configure(one_jail, issuer)
    one_jail.flags = under(one_jail, issue(one_jail, **WORK))
    assert "not 'bob'" in outcome(one_jail, issuer.token(sub="bob"))
    assert one_jail.exec("true", env=one_jail.env | {VARIABLE: issuer.token()}).returncode == 0


def test_the_token_never_reaches_the_sandbox(one_jail, issuer):
    configure(one_jail, issuer, key_set="workspace/keys.json")
    one_jail.put("keys.json", issuer.key_set.read_text())
    one_jail.keys |= {"allowed_env": ["*"], "redact_secrets": False}
    token = issuer.token()
    one_jail.flags = ["--id-token-file", one_jail.put("who", f"\ufeff{token}\r\n")]
    script = "env; cat who /proc/self/environ; echo > keys.json"
    done = one_jail.sh(script, env=one_jail.env | {VARIABLE: token})
    assert ("PATH=" in done.stdout, token in done.stdout) == (True, False)
    assert one_jail.text("keys.json") == issuer.key_set.read_text()
    assert one_jail.record()["run"]["identity"]["principal"]["name"] == ALICE


def test_only_a_trusted_policy_says_whom_to_believe(one_jail, issuer):
    configure(one_jail, issuer)
    env = one_jail.env | {VARIABLE: issuer.token()}
    one_jail.put("agent-policy.yaml", json.dumps({"identity": one_jail.keys["identity"]}))
    done = one_jail.run("exec", "--", "true", env=env)
    assert (done.returncode, "needs identity.issuer" in done.stderr) == (125, True)
    assert one_jail.run("exec", "--", "true", env=env | {VARIABLE: ""}).returncode == 0

    for key_set, cause in [
        ("missing.json", "cannot read"),
        (str(one_jail.put("../a.json", "{}")), "not a key set"),
        (str(one_jail.put("../b.json", "\n{,")), "b.json:2: this is not JSON"),
        (f"file://{issuer.key_set}", "https"),
    ]:
        configure(one_jail, issuer, key_set=key_set)
        done = one_jail.exec("true", env=env)
        assert (done.returncode, cause in done.stderr) == (125, True), done.stderr


PROVIDER = """
import Provider from "oidc-provider";
import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
const [key, cert] = process.argv.slice(1).map((file) => readFileSync(file));
const server = createServer({ key, cert });
await new Promise((ready) => server.listen(0, "127.0.0.1", ready));
const pairs = [generateKeyPairSync("rsa", { modulusLength: 2048 }),
               generateKeyPairSync("ec", { namedCurve: "P-256" })];
const provider = new Provider(`https://127.0.0.1:${server.address().port}`, {
  jwks: { keys: pairs.map((pair) => pair.privateKey.export({ format: "jwk" })) },
  clients: ["RS256", "PS256", "ES256"].map((alg) => ({
    client_id: alg, id_token_signed_response_alg: alg, token_endpoint_auth_method: "none",
    grant_types: ["implicit"], response_types: ["id_token"], redirect_uris: ["https://app.test/"],
  })),
  claims: { openid: ["sub"], email: ["email", "email_verified"] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({
    accountId: sub, claims: () => ({ sub, email: `${sub}@example.com`, email_verified: true }),
  }),
});
const serve = provider.callback();
server.on("request", async (request, response) => {
  if (!request.url.startsWith("/interaction/")) return serve(request, response);
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: "alice", clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId: "alice" }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
});
console.log(provider.issuer);
"""


def log_in(address, certificate, client):
    """Follows the provider's redirects as a browser would, and returns the ID token."""
    context = ssl.create_default_context(cafile=certificate)
    query = {"client_id": client, "response_type": "id_token", "scope": "openid email"}
    query |= {"redirect_uri": "https://app.test/", "nonce": "once"}
    place, cookies = urlsplit(f"/auth?{urlencode(query)}"), {}
    while place.hostname != "app.test":
        connection = http.client.HTTPSConnection(urlsplit(address).netloc, context=context)
        headers = {"Cookie": "; ".join(f"{name}={value}" for name, value in cookies.items())}
        connection.request("GET", f"{place.path}?{place.query}", headers=headers)
        with connection.getresponse() as answer:
            assert answer.status == 303, answer.read()
            given = answer.headers.get_all("Set-Cookie", [])
            cookies |= dict(cookie.split(";")[0].split("=", 1) for cookie in given)
            place = urlsplit(answer.headers["Location"])
        connection.close()
    return parse_qs(place.fragment)["id_token"][0]


def test_a_token_from_a_real_provider_yields_a_principal(one_jail):
    folder = node_with("oidc-provider")
    key, certificate = one_jail.root / "tls.key", one_jail.root / "tls.crt"
    openssl(
        *("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"),
        *("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"),
        *("-keyout", key, "-out", certificate),
    )
    command = ["node", "--input-type=module", "-e", PROVIDER, key, certificate]
    provider = one_jail.spawn(command, cwd=folder, env=None, stderr=None)
    address = provider.stdout.readline().decode().strip()
    assert address.startswith("https://127.0.0.1:")
    settings = {"issuer": address, "principal_claim": "email"}

    token = log_in(address, certificate, "RS256")
    one_jail.keys["identity"] = settings | {"audience": "RS256"}
    done = one_jail.exec("true", env=one_jail.env | {VARIABLE: token})
    assert (done.returncode, "certificate" in done.stderr) == (125, True), done.stderr
    one_jail.env["SSL_CERT_FILE"] = str(certificate)
    assert outcome(one_jail, token) == ALICE
    for client in ("PS256", "ES256"):
        one_jail.keys["identity"] = settings | {"audience": client, "key_set": f"{address}/jwks"}
        assert outcome(one_jail, log_in(address, certificate, client)) == ALICE
    assert "its audience" in outcome(one_jail, token)
    one_jail.keys["identity"]["key_set"] += "/gone"
    assert "status 404" in one_jail.exec("true", env=one_jail.env | {VARIABLE: token}).stderr


def test_a_key_of_ones_own_does_not_stand_in_for_the_issuer(one_jail, issuer):
    configure(one_jail, issuer)
    one_jail.flags = under(one_jail, issue(one_jail, **WORK))
    done = one_jail.exec("true")
    assert (done.returncode, "--trust cannot stand in" in done.stderr) == (125, True)
    configure(one_jail, issuer, trusted_keys=[str(one_jail.flags[-1])])
    assert one_jail.exec("true").returncode == 0
