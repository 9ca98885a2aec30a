"""Checks a DSSE envelope with securesystemslib, and prints its payload.

Usage: check_envelope.py KEY.pem ENVELOPE.json
"""

import hashlib
import json
import sys
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

public = serialization.load_pem_public_key(Path(sys.argv[1]).read_bytes())
der = public.public_bytes(
    serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
)
envelope = Envelope.from_dict(json.loads(Path(sys.argv[2]).read_text()))
envelope.verify([SSlibKey.from_crypto(public, hashlib.sha256(der).hexdigest())], 1)
assert envelope.payload_type == "application/vnd.in-toto+json"
print(envelope.payload.decode())
