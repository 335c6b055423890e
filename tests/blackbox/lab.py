"""A small internet of real servers, in network namespaces that reach nothing else.

    "the host", where tests run the program ──veth── "the internet", where the servers run

Both see the lab's own resolv.conf, hosts and system certificates, so a policy needs no
`network.hosts` or `ca_file` to use the names in NAMES. lab_origin.py lists the web pages.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lab_content
import lab_model

# They look public, and exist only within the lab.
HOST, HOST6 = "11.22.33.1", "2a00:1122::1"
WEB, WEB6 = "11.22.33.10", "2a00:1122::10"
RAW, PROXY, RESOLVER, UNUSED = "11.22.33.11", "11.22.33.12", "11.22.33.53", "11.22.33.99"
MODEL, PRIVATE = "11.22.33.13", "10.22.33.10"
# The host answers for these too, though no interface has them.
ROUTED, ROUTED6 = "11.22.35.7", "2a00:1135::7"

SITES = ["api", "www", "uploads", "git", "npm", "pypi", "files", "go", "crates"]
NAMES = {
    # nginx, on ports 80 and 443, with HTTP/2. git.example.com also has sshd.
    **{f"{site}.example.com": [WEB] for site in SITES},
    "example.com": [WEB],
    "other.example.org": [WEB],
    "both.example.com": [WEB, WEB6],
    "six.example.com": [WEB6],
    "company.example.com": [WEB],  # its certificate is from `company_ca`
    "mismatch.example.net": [WEB],  # its certificate is for other names
    "private.example.com": [PRIVATE],
    # lab_origin.py with nothing in front, on 80 and 443; echo on 7; greetings on 21, 23 and 25.
    "raw.example.com": [RAW],
    # tinyproxy on 3128, and on 3129 with PROXY_LOGIN.
    "proxy.example.com": [PROXY],
    # lab_model.py, on 80 and 443.
    **{name: [MODEL] for name in [*lab_model.HOSTS, "model.example.com"]},
    "down.example.com": [UNUSED],
    "host.example.com": [HOST],
    "loopback.example.com": ["127.0.0.1"],
}
FILE_SIZES = {"medium": 16 << 20, "large": 1 << 30}
PROXY_LOGIN = ("employee", "lanyard")

PATH = "/usr/local/sbin:/usr/sbin:/sbin:/usr/local/bin:/usr/bin:/bin"
PROGRAMS = ["ip", "unshare", "nsenter", "nginx", "tinyproxy", "sshd", "ssh-keygen", "openssl"]
AS_USER = ["--user", "--map-current-user", "--keep-caps"]

LINK = """
up() {{
    link=$1; shift
    echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
    echo 0 > /proc/sys/net/ipv6/conf/$link/accept_dad
    for address; do
        case $address in *:*) bits=64 ;; *) bits=24 ;; esac
        ip address add $address/$bits dev $link
    done
    ip link set lo up
    ip link set $link up
}}
"""
START_HOST = f"""{LINK}
for name in hosts resolv.conf nsswitch.conf ssl/certs; do mount --bind etc/$name /etc/$name; done
if [ -d /run/nscd ]; then mount -t tmpfs none /run/nscd; fi
ip link add name lab0 type veth peer name lab1
up lab0 {HOST} {HOST6} 10.22.33.1
ip route add local {ROUTED} dev lo
ip -6 route add local {ROUTED6} dev lo
ip route add default via {WEB}
ip -6 route add default via {WEB6}
exec 3<&0
unshare --net --mount --pid --kill-child sh -e internet.sh $$ <&3 &
wait $!
"""
START_INTERNET = f"""{LINK}
read -r self _ < /proc/self/stat
nsenter --net=/proc/$1/ns/net ip link set lab1 netns /proc/$self/ns/net
up lab1 {WEB} {WEB6} {RAW} {PROXY} {MODEL} {RESOLVER} {UNUSED} {PRIVATE}
mount --bind etc/passwd /etc/passwd
{{sshd_folder}}
nginx -p . -c nginx.conf -e nginx.log >&2 &
tinyproxy -d -c tinyproxy.conf >&2 &
tinyproxy -d -c tinyproxy-login.conf >&2 &
"$(command -v sshd)" -D -e -f sshd.conf >&2 &
exec {{python}} -B {{servers}}
"""
# As root, sshd needs a folder there. The lab's resolv.conf may be mounted below /run too.
SSHD_FOLDER = """
mount -t tmpfs -o mode=755 none /run
mkdir -p /run/sshd "$(dirname "$(readlink -m /etc/resolv.conf)")"
[ -e /etc/resolv.conf ] || cp etc/resolv.conf "$(readlink -m /etc/resolv.conf)"
"""

NGINX = f"""
user git root;
daemon off;
master_process off;
pid nginx.pid;
worker_rlimit_nofile 4096;
events {{ worker_connections 4096; }}
http {{
    log_format brief '$host $server_protocol $remote_addr $request_method $request_uri';
    access_log access.log brief;
    client_body_temp_path temporary; proxy_temp_path temporary; fastcgi_temp_path temporary;
    uwsgi_temp_path temporary; scgi_temp_path temporary;
    client_max_body_size 0;
    keepalive_requests 1000000;
    sendfile on;
    ssl_protocols TLSv1.2 TLSv1.3;
    ssl_certificate_key site.key;
    map $http_upgrade $upgrading {{ default upgrade; '' close; }}
    server {{
        listen {WEB}:80 backlog=2048; listen {WEB}:443 ssl http2 backlog=2048;
        listen [{WEB6}]:80; listen [{WEB6}]:443 ssl http2;
        listen {PRIVATE}:80; listen {PRIVATE}:443 ssl http2;
        ssl_certificate site.crt;
        root sites/$host;
        location = /hello {{ access_log off; return 200 'hello\\n'; }}
        location ~ ^/(large|medium)$ {{ access_log off; root .; }}
        location / {{ try_files $uri $uri/index.html @origin; types {{ text/html html; }} }}
        location @origin {{
            proxy_pass http://127.0.0.1:8080;
            proxy_http_version 1.1;
            proxy_buffering off;
            proxy_set_header Host $http_host;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection $upgrading;
            proxy_set_header X-Peer $remote_addr;
        }}
    }}
    server {{
        listen {WEB}:443 ssl http2;
        server_name company.example.com;
        ssl_certificate company.crt;
        return 200 'company, for $remote_addr\\n';
    }}
}}
"""
TINYPROXY = f"Listen {PROXY}\nBind {PROXY}\nLogLevel Error\nTimeout 600\n"
SSHD = """
ListenAddress {address}
HostKey {root}/ssh-host
AuthorizedKeysFile {root}/ssh-user.pub
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
KexAlgorithms curve25519-sha256
"""
OPENSSL = "[req]\ndistinguished_name = name\n[name]\n"


class LabError(Exception):
    pass


def unshare_flags() -> list[str]:
    """What `unshare` needs here before --net or --mount: nothing, or a user namespace."""
    for flags in ([], AS_USER):
        argv = ["unshare", *flags, "--net", "--mount", "ip", "link", "set", "lo", "up"]
        tried = subprocess.run(argv, env={"PATH": PATH}, capture_output=True, text=True)
        if tried.returncode == 0:
            return flags
    raise LabError(
        "THE NETWORK TESTS CANNOT RUN: they need root, or user namespaces that are not "
        f"restricted, to make a network of their own ({tried.stderr.strip()})"
    )


class Lab:
    def __init__(self) -> None:
        missing = [name for name in PROGRAMS if not shutil.which(name, path=PATH)]
        if missing:
            raise LabError(f"the lab needs {', '.join(missing)}: run scripts/install-packages test")
        self._as_user = unshare_flags()
        self.root = Path(tempfile.mkdtemp(prefix="asb-lab-", dir="/var/tmp"))
        self.root.chmod(0o755)
        self.ca = self.root / "ca.crt"  # the only one that the lab's system trusts
        self.company_ca = self.root / "company-ca.crt"
        self.ssh_key = self.root / "ssh-user"  # opens git@git.example.com
        self.known_hosts = self.root / "known_hosts"
        self.model = lab_model.Script(self.root)
        self._holder: subprocess.Popen[bytes] | None = None
        try:
            self._make_keys()
            self._configure()
            lab_content.publish(self.root / "sites")
            self._start()
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        # The servers share a PID namespace whose first process ends with its input.
        if self._holder:
            self._holder.communicate()
        shutil.rmtree(self.root, ignore_errors=True)

    def _make(self, command: str) -> None:
        done = subprocess.run(
            shlex.split(command), cwd=self.root, env={"PATH": PATH}, capture_output=True, text=True
        )
        if done.returncode != 0:
            raise LabError(f"{command}: {done.stderr}")

    def _put(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def _make_keys(self) -> None:
        self._put("openssl.conf", OPENSSL)
        request = "openssl req -config openssl.conf -x509 -days 2"
        for name in ("ca", "company-ca", "site"):
            self._make(f"openssl ecparam -genkey -name prime256v1 -noout -out {name}.key")
        for name in ("ca", "company-ca"):
            self._make(
                f"{request} -key {name}.key -out {name}.crt -subj /CN=lab-{name}"
                " -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign"
            )
        names = f"DNS:example.com,DNS:*.example.com,DNS:*.example.org,IP:{WEB},IP:{WEB6}"
        names += "".join(f",DNS:{name}" for name in lab_model.HOSTS)
        for name, issuer in (("site", "ca"), ("company", "company-ca")):
            self._make(
                f"{request} -key site.key -out {name}.crt -subj /CN=lab-{name} -CA {issuer}.crt"
                f" -CAkey {issuer}.key -addext subjectAltName={names}"
            )
        self._put("etc/ssl/certs/ca.pem", self.ca.read_text())
        self._make("openssl rehash etc/ssl/certs")
        self._put("etc/ssl/certs/ca-certificates.crt", self.ca.read_text())
        for name in ("ssh-host", "ssh-user"):
            self._make(f"ssh-keygen -q -t ed25519 -N '' -C lab -f {name}")
        self._put("known_hosts", "git.example.com " + (self.root / "ssh-host.pub").read_text())

    def _configure(self) -> None:
        account = f"{os.getuid()}:{os.getgid()}::{self.root}/repositories:/bin/sh"
        files = {
            "etc/hosts": "127.0.0.1 localhost\n::1 localhost\n",
            "etc/resolv.conf": f"nameserver {RESOLVER}\n",
            "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
            "etc/passwd": f"git:*:{account}\nsshd:*:65534:65534::/:/bin/false\n",
            "nginx.conf": NGINX,
            "tinyproxy.conf": TINYPROXY + "Port 3128\n",
            "tinyproxy-login.conf": TINYPROXY + f"Port 3129\nBasicAuth {' '.join(PROXY_LOGIN)}\n",
            "sshd.conf": SSHD.format(root=self.root, address=WEB),
            "host.sh": START_HOST.format(),
            "internet.sh": START_INTERNET.format(
                sshd_folder=SSHD_FOLDER if os.getuid() == 0 else "",
                python=shlex.quote(sys.executable),
                servers=shlex.quote(str(Path(__file__).with_name("lab_servers.py"))),
            ),
            **dict.fromkeys(["requests.log", "lookups.log", "repositories/.keep"], ""),
        }
        for path, text in files.items():
            self._put(path, text)
        for name, size in FILE_SIZES.items():
            with open(self.root / name, "wb") as file:
                file.truncate(size)

    def _start(self) -> None:
        with open(self.root / "errors.log", "wb") as errors:
            self._holder = subprocess.Popen(
                ["unshare", *self._as_user, "--net", "--mount", "sh", "-e", "host.sh"],
                cwd=self.root,
                env={"PATH": PATH},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )
        assert self._holder.stdout
        if self._holder.stdout.readline() != b"ready\n":
            raise LabError("the lab did not start:\n" + (self.root / "errors.log").read_text())

    def enter(self, folder: Path | str = "/", uid: int | None = None) -> list[str]:
        """Words to put before a command so that it runs on the lab's host, with the same pid."""
        assert self._holder
        words = ["nsenter", f"--target={self._holder.pid}", "--net", "--mount"]
        if self._as_user:
            words += ["--user", "--preserve-credentials"]
        elif uid is not None:
            words += [f"--setuid={uid}", f"--setgid={uid}"]
        return [*words, "env", f"--chdir={folder}"]

    def requests(self) -> list[dict[str, object]]:
        """What reached lab_origin.py: each request's host, method, target, headers and peer."""
        lines = (self.root / "requests.log").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines]

    def lookups(self) -> list[str]:
        """The names that the lab's resolver was asked about."""
        return (self.root / "lookups.log").read_text().split()

    def forget(self) -> None:
        for name in ("requests.log", "lookups.log", "access.log"):
            os.truncate(self.root / name, 0)

    def repository(self, name: str = "") -> str:
        """Makes a bare repository with a commit on main, and returns its name, as in

        https://git.example.com/NAME (with lab_content.GIT_LOGIN) and git@git.example.com:NAME
        """
        name = name or f"project-{time.monotonic_ns()}.git"
        shutil.rmtree(self.root / "repositories" / name, ignore_errors=True)
        lab_content.make_repository(self.root / "repositories" / name)
        return name

    def last_commit(self, name: str, branch: str = "main") -> str:
        argv = ["git", "-C", str(self.root / "repositories" / name), "log", "-1", "--format=%s"]
        return subprocess.check_output([*argv, branch], text=True).strip()


if __name__ == "__main__":
    # For trying things by hand: python3 tests/blackbox/lab.py COMMAND...
    with Lab() as lab:
        sys.exit(subprocess.call([*lab.enter(Path.cwd()), *sys.argv[1:]]))
