"""Imported as `ssl`, which this CPython lacks.

The host makes every TLS connection and always verifies it, so a context only holds settings.
"""

from enum import IntEnum
from typing import Any

from ..system.refusals import refuse

# urllib3 warns about, or refuses, any other library.
OPENSSL_VERSION = "OpenSSL 3.0.0 (stand-in: TLS is done by the toolcell host)"
OPENSSL_VERSION_INFO = (3, 0, 0, 0, 0)

CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = range(3)
PROTOCOL_TLS, PROTOCOL_TLSv1_2, PROTOCOL_TLS_CLIENT = 2, 5, 16
OP_NO_SSLv2 = OP_NO_SSLv3 = OP_NO_TLSv1 = OP_NO_TLSv1_1 = OP_LEGACY_SERVER_CONNECT = 0
HAS_SNI = True

refuse_client_certificate = refuse("a sandboxed plugin cannot present a client certificate")


class Purpose(IntEnum):
    SERVER_AUTH = 1
    CLIENT_AUTH = 2


class TLSVersion(IntEnum):
    MINIMUM_SUPPORTED = -2
    MAXIMUM_SUPPORTED = -1
    TLSv1_2 = 771
    TLSv1_3 = 772


class SSLError(OSError):
    pass


class SSLCertVerificationError(SSLError, ValueError):
    pass


class SSLWantReadError(SSLError):
    pass


class SSLWantWriteError(SSLError):
    pass


class SSLSyscallError(SSLError):
    pass


CertificateError = SSLCertVerificationError


class SSLSocket:
    __init__ = refuse("a sandboxed plugin cannot open a TLS socket; HTTPS clients work")


SSLObject = MemoryBIO = SSLSocket


class SSLContext:
    check_hostname = True
    verify_mode = CERT_REQUIRED
    options = verify_flags = 0
    post_handshake_auth = None

    def _leave_to_host(self, *settings: Any, **named: Any) -> None:
        pass

    __init__ = load_default_certs = load_verify_locations = _leave_to_host
    set_alpn_protocols = set_ciphers = _leave_to_host
    load_cert_chain = refuse_client_certificate
    wrap_socket = wrap_bio = SSLSocket


create_default_context = _create_default_https_context = _create_unverified_context = SSLContext
