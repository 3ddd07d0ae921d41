"""The private-address guard. A stand-in for DNS leads every name to this file's own server."""

import gzip
import ipaddress
import random
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

import farebox
from farebox._engine.public_transport import PrivateAddressError, PublicTransport
from farebox._engine.text import call
from farebox.checkout import create_checkout_access, create_checkout_tools

CERTIFY = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout -
    -subj /CN=shop.test -addext subjectAltName=DNS:shop.test"""
PACKED = gzip.compress(bytes(1 << 20))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404)
        self.send_header("content-encoding", "gzip")
        self.end_headers()
        self.wfile.write(PACKED)

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{self.headers['host']} ".encode() + body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    connections = 0

    def get_request(self):
        self.connections += 1
        connection, address = super().get_request()
        return self.tls.wrap_socket(connection, server_side=True), address


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "shop.pem"
    path.write_bytes(subprocess.run(CERTIFY.split(), capture_output=True, check=True).stdout)
    return path


@pytest.fixture
def server(certificate, monkeypatch):
    resolve = socket.getaddrinfo

    def to_loopback(name, *arguments, **options):
        # Earlier tests' gates go on sweeping in their threads, and look up their own servers.
        if threading.current_thread() is threading.main_thread():
            server.lookups.append(name)
        return resolve("127.0.0.1", *arguments, **options)

    with Server(("127.0.0.1", 0), Handler) as server:
        server.lookups, server.host = [], f"shop.test:{server.server_port}"
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(certificate)
        monkeypatch.setattr(socket, "getaddrinfo", to_loopback)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


class Platform:
    """The checkout tools, asked whether a merchant is compatible."""

    def __init__(self, reports, **options):
        options |= {"public_url": "https://pay.example", "store": farebox.memory_store()}
        options["on_error"] = lambda _, fault: reports.append(fault["code"])
        self.tools = create_checkout_tools(**options)
        self.access = create_checkout_access(store=options["store"])

    async def check(self, domain):
        key = (await self.access.create_key(platform=True))["key"]
        return await self.tools.handle_tool_call(checking(domain), key=key)

    def check_sync(self, domain):
        key = self.access.create_key_sync(platform=True)["key"]
        return self.tools.handle_tool_call_sync(checking(domain), key=key)


def checking(domain):
    return {"name": "farebox_check_transaction_compatibility", "arguments": {"domain": domain}}


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "shop.test"])
async def test_a_private_merchant_is_refused_without_a_connection(drive, server, host):
    reports = []
    result = await drive(Platform(reports).check, f"{host}:{server.server_port}")
    found = result["structuredContent"]
    assert (found["status"], found["reason"]) == ("unknown", "fetch_failed")
    assert (server.connections, reports) == (0, ["private_address"])


def test_the_operator_can_allow_one_origin(server):
    with httpx.Client(trust_env=False, verify=False) as http:
        platform = Platform([], allow_private_addresses=[f"https://{server.host}"], http=http)
        platform.check_sync(f"localhost:{server.server_port}")
        assert server.connections == 0
        platform.check_sync(server.host)
        assert server.connections == 1


def test_the_judged_address_is_dialled_under_the_name_and_its_certificate(server):
    judged = []
    transport = PublicTransport(lambda address: not judged.append(address))
    with httpx.Client(transport=transport) as client:
        assert client.put(f"https://{server.host}/", content="é").text == f"{server.host} é"
        assert (judged, server.lookups) == (["127.0.0.1"], ["shop.test", "127.0.0.1"])
        with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            client.get(f"https://other.test:{server.server_port}/")


def test_each_request_is_judged_anew_and_no_reply_is_inflated(server):
    verdicts = [True, False]
    with httpx.Client(transport=PublicTransport(lambda _: verdicts.pop(0))) as client:
        assert client.get(f"https://{server.host}/").content == PACKED
        with pytest.raises(PrivateAddressError):
            client.get(f"https://{server.host}/")
    assert server.connections == 1


def is_public(address):
    return call("isPublicAddress", str(address))


@pytest.mark.parametrize(
    "network",
    [
        "10.0.0.0/8",
        "100.64.0.0/10",
        "127.0.0.0/8",
        "169.254.0.0/16",
        "172.16.0.0/12",
        "192.168.0.0/16",
        "198.18.0.0/15",
    ],
)
def test_a_private_range_ends_where_it_should_in_every_spelling(network):
    network = ipaddress.ip_network(network)
    first, last = network[0], network[-1]
    for address, expected in {first - 1: True, first: False, last: False, last + 1: True}.items():
        six_to_four = ipaddress.IPv6Address(0x2002 << 112 | int(address) << 80)
        for spelling in (address, f"::ffff:{address}", f"64:ff9b::{address}", six_to_four):
            assert is_public(spelling) is expected, spelling


def test_nothing_is_public_that_the_standard_library_calls_private():
    rng = random.Random(7)
    for _ in range(3000):
        first, second = rng.choice([0, 100, 169, 172, 192, 198, 224, 240]), rng.randrange(256)
        address = ipaddress.ip_address(bytes([first, second]) + rng.randbytes(2))
        assert is_public(address) == (address.is_global and not address.is_multicast), address
    for address in ("::", "::1", "fc00::1", "fe80::1", "fec0::1", "ff02::1", "2001:db8::1"):
        assert not is_public(address), address
    assert is_public("2606:4700::1111")
