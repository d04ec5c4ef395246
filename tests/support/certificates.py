"""A temporary certificate authority, with keystores and truststores in each format."""
import datetime
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs12

PASSPHRASE = "open-sesame-4711"
PEM, DER = serialization.Encoding.PEM, serialization.Encoding.DER
ENCRYPTED = serialization.BestAvailableEncryption(PASSPHRASE.encode())
UNENCRYPTED = serialization.NoEncryption()


def issue_certificate(name, issuer=None, names=(), days=30):
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    now = datetime.datetime.utcnow()
    builder = x509.CertificateBuilder(
        issuer[0].subject if issuer else subject, subject, key.public_key(),
        x509.random_serial_number(), now - datetime.timedelta(60), now + datetime.timedelta(days))
    builder = builder.add_extension(x509.BasicConstraints(issuer is None, None), critical=True)
    if names:
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    return builder.sign(issuer[1] if issuer else key, hashes.SHA256()), key


def encode_pem(pair, encryption=UNENCRYPTED):
    return pair[0].public_bytes(PEM) + pair[1].private_bytes(
        PEM, serialization.PrivateFormat.PKCS8, encryption)


def write_certificates(directory):
    authority = issue_certificate("test authority")
    other_authority = issue_certificate("another authority")
    local_names = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    client = issue_certificate("certified", authority)
    files = {
        "ca.pem": authority[0].public_bytes(PEM),
        "ca.der": authority[0].public_bytes(DER),
        "ca.p12": pkcs12.serialize_key_and_certificates(
            b"ca", None, None, [authority[0]], ENCRYPTED),
        "other-ca.pem": other_authority[0].public_bytes(PEM),
        "server.pem": encode_pem(issue_certificate("the broker", authority, local_names)),
        "expired.pem": encode_pem(issue_certificate("the broker", authority, local_names, days=-1)),
        "elsewhere.pem": encode_pem(
            issue_certificate("localhost", authority, [x509.DNSName("elsewhere.test")])),
        "client.pem": encode_pem(client),
        "client-locked.pem": encode_pem(client, ENCRYPTED),
        "client.p12": pkcs12.serialize_key_and_certificates(
            b"client", client[1], client[0], [authority[0]], ENCRYPTED),
        "stranger.pem": encode_pem(issue_certificate("certified", other_authority)),
    }
    for name, content in files.items():
        (directory / name).write_bytes(content)
