"""SSH signatures, made and checked by `ssh-keygen -Y`, so that anyone can check them without us."""

import base64
import logging
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_config_path

from wazn.packages.errors import InputError
from wazn.packages.runtime.publish import published

NAMESPACE = "wazn"

_MAGIC = b"SSHSIG\0\0\0\1"
_BEGIN, _END = b"-----BEGIN SSH SIGNATURE-----", b"-----END SSH SIGNATURE-----"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Signer:
    """A key that has been seen to sign."""

    key: Path
    public_key: str

    def sign(self, message: bytes) -> bytes:
        """An armoured signature of `message`."""
        return _sign(self.key, message)


def personal_key() -> Path:
    """Where the user's own signing key is kept."""
    return user_config_path("wazn") / "id_ed25519"


def load_signer(key: str | Path | None = None) -> Signer:
    """Try a key out, before there is work to lose. The personal key is made on first use."""
    path = personal_key() if key is None else Path(key).expanduser()
    if key is None and not path.exists():
        _create_key(path)
    public_key = _public_key(_sign(path, b""))
    if public_key is None:
        raise InputError(f"ssh-keygen made a signature with {path} that wazn can't read.")
    return Signer(path, public_key)


def fingerprint(message: bytes, signature: Path) -> str | None:
    """The fingerprint of the key that signed `message`; None if the signature is not good."""
    check = _keygen("-Y", "check-novalidate", "-n", NAMESPACE, "-s", signature, stdin=message)
    found = re.search(rb"SHA256:\S+", check.stdout)
    good = check.returncode == 0 and _public_key(signature.read_bytes()) is not None
    return found[0].decode() if good and found else None


def trusted_as(message: bytes, signature: Path, signers: Path | None) -> str | None:
    """The signer's name in `signers` or, given none, "you" for the personal key; else None.

    `signers` is an OpenSSH allowed-signers file. A line may also be a bare public key.
    """
    if signers is not None:
        lines = signers.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        bare = re.compile(r"\s*(ssh|ecdsa|sk)-\S+\s+AAAA")
        allowed = "".join(f"{'listed-key ' * bool(bare.match(line))}{line}\n" for line in lines)
        if not re.search(r"\sAAAA", allowed):
            raise InputError(f"{signers} lists no SSH public key.")
    elif personal_key().is_file():
        allowed = "you " + _keygen("-y", "-f", personal_key()).stdout.decode()
    else:
        return None
    with tempfile.TemporaryDirectory() as scratch:
        (listed := Path(scratch, "allowed_signers")).write_text(allowed, encoding="utf-8")
        names = _keygen("-Y", "find-principals", "-f", listed, "-s", signature).stdout
        for name in names.decode(errors="replace").splitlines():
            verify = ("-Y", "verify", "-f", listed, "-I", name, "-n", NAMESPACE, "-s", signature)
            if _keygen(*verify, stdin=message).returncode == 0:
                return name
    return None


def _create_key(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    try:
        with published(path) as draft:
            # No comment, since ssh-keygen's default one names the user and the host.
            made = _keygen("-q", "-t", "ed25519", "-N", "", "-C", "", "-f", draft)
            if made.returncode:
                raise InputError(f"Can't create {path}: {made.stderr.decode(errors='replace')}")
    except InputError:
        if not path.exists():
            raise
        return  # another run made it meanwhile
    (public := path.with_suffix(".pub")).write_bytes(_keygen("-y", "-f", path).stdout)
    shown = _keygen("-l", "-f", public).stdout.decode().split()[1]
    log.info("Created your personal signing key %s, with the fingerprint %s.", path, shown)
    log.info("Publish %s where readers can tell that it is yours.", public)


def _sign(key: Path, message: bytes) -> bytes:
    signed = _keygen("-Y", "sign", "-n", NAMESPACE, "-f", key, stdin=message)
    if signed.returncode:
        cause = " ".join(signed.stderr.decode(errors="replace").replace("@", "").split())
        raise InputError(f"Can't sign with the key {key}: {cause}")
    return signed.stdout


def _public_key(signature: bytes) -> str | None:
    """The key inside a signature. None unless the file is as ssh-keygen writes it.

    ssh-keygen overlooks some changes to the armour and the version, which we want to notice.
    """
    try:
        blob = base64.b64decode(b"".join(signature.splitlines()[1:-1]), validate=True)
    except ValueError:
        return None
    lines = re.findall(rb".{1,70}", base64.b64encode(blob))
    if signature.replace(b"\r\n", b"\n") != b"\n".join([_BEGIN, *lines, _END, b""]):
        return None
    key = _ssh_string(blob.removeprefix(_MAGIC))
    kind = _ssh_string(key).decode(errors="replace")
    return f"{kind} {base64.b64encode(key).decode()}" if blob.startswith(_MAGIC) else None


def _ssh_string(data: bytes) -> bytes:
    return data[4 : 4 + int.from_bytes(data[:4], "big")]


def _keygen(*arguments: str | Path, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    if shutil.which("ssh-keygen") is None:
        raise InputError("Signatures need ssh-keygen, from OpenSSH 8.2 or later. Install it.")
    return subprocess.run(["ssh-keygen", *arguments], input=stdin, capture_output=True, check=False)
