//! Ed25519 keys, and the DSSE envelope that they sign.
//!
//! An envelope gives up its payload only to a key that signed it.

use std::fmt;

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use ed25519_dalek::Signer as _;
use serde::{Deserialize, Serialize};

use crate::Digest;

/// What precedes the 32 bytes of an Ed25519 key in its SubjectPublicKeyInfo (RFC 8410).
const KEY_INFO: [u8; 12] = [0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00];
const BEGIN: &str = "-----BEGIN PUBLIC KEY-----";
const END: &str = "-----END PUBLIC KEY-----";

/// The secret half of a key. It is wiped when dropped.
pub struct SigningKey(ed25519_dalek::SigningKey);

impl SigningKey {
    /// The key that these random bytes stand for.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(ed25519_dalek::SigningKey::from_bytes(seed))
    }

    /// The half that others check signatures with.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }
}

/// The public half of a key. It displays as PEM, which OpenSSL reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey(ed25519_dalek::VerifyingKey);

impl PublicKey {
    /// Every key in a PEM file. None if it has no key, or one that is not an Ed25519 public key.
    pub fn all_in(pem: &str) -> Option<Vec<Self>> {
        let keys = pem.split(BEGIN).skip(1).map(|block| {
            let digits: String = block.split_once(END)?.0.split_whitespace().collect();
            let info = STANDARD.decode(digits).ok()?;
            ed25519_dalek::VerifyingKey::try_from(info.strip_prefix(&KEY_INFO)?).ok().map(Self)
        });
        keys.collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty())
    }

    /// The SHA-256 of the key in DER.
    pub fn id(&self) -> Digest {
        Digest::of(self.der())
    }

    fn der(&self) -> Vec<u8> {
        [&KEY_INFO[..], self.0.as_bytes()].concat()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{BEGIN}\n{}\n{END}", STANDARD.encode(self.der()))
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<Signature>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Signature {
    /// Only a hint: nothing signs it.
    #[serde(default)]
    keyid: String,
    sig: String,
}

impl Envelope {
    pub(crate) fn seal(payload_type: &str, payload: &[u8], key: &SigningKey) -> Self {
        let sig = STANDARD.encode(key.0.sign(&signed_bytes(payload_type, payload)).to_bytes());
        Self {
            payload_type: payload_type.into(),
            payload: STANDARD.encode(payload),
            signatures: vec![Signature { keyid: key.public().id().to_string(), sig }],
        }
    }

    /// The payload, if `key` signed it as one of this type.
    pub(crate) fn open(&self, payload_type: &str, key: &PublicKey) -> Option<Vec<u8>> {
        let payload = decode(&self.payload)?;
        let message = signed_bytes(payload_type, &payload);
        let signed = self.signatures.iter().any(|signature| {
            let bytes = decode(&signature.sig).unwrap_or_default();
            ed25519_dalek::Signature::from_slice(&bytes)
                .is_ok_and(|signature| key.0.verify_strict(&message, &signature).is_ok())
        });
        (signed && self.payload_type == payload_type).then_some(payload)
    }

    /// Whether the envelope says that `key` signed it, which may be untrue.
    pub(crate) fn names(&self, key: &PublicKey) -> bool {
        self.signatures.iter().any(|signature| signature.keyid == key.id().as_str())
    }
}

/// DSSE lets an envelope use either alphabet.
fn decode(digits: &str) -> Option<Vec<u8>> {
    STANDARD.decode(digits).or_else(|_| URL_SAFE.decode(digits)).ok()
}

/// DSSE's pre-authentication encoding.
fn signed_bytes(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len()).as_bytes(), payload].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(byte: u8) -> SigningKey {
        SigningKey::from_seed(&[byte; 32])
    }

    #[test]
    fn the_signed_bytes_are_those_of_the_specification() {
        let bytes = signed_bytes("http://example.com/HelloWorld", b"hello world");
        assert_eq!(bytes, b"DSSEv1 29 http://example.com/HelloWorld 11 hello world");
    }

    #[test]
    fn an_envelope_opens_only_for_its_key_and_type() {
        let envelope = Envelope::seal("text", b"hello", &key(1));
        assert_eq!(envelope.open("text", &key(1).public()).unwrap(), b"hello");
        assert_eq!(envelope.open("text", &key(2).public()), None);
        assert_eq!(envelope.open("other", &key(1).public()), None);
    }

    #[test]
    fn an_envelope_may_be_in_the_alphabet_for_urls() {
        let mut envelope = Envelope::seal("text", b"???>>>", &key(1));
        for digits in [&mut envelope.payload, &mut envelope.signatures[0].sig] {
            *digits = digits.replace('+', "-").replace('/', "_");
        }
        assert_eq!(envelope.payload, "Pz8_Pj4-");
        assert_eq!(envelope.open("text", &key(1).public()).unwrap(), b"???>>>");
    }

    #[test]
    fn a_key_file_may_hold_several_keys_and_comments_however_it_was_saved() {
        let (first, second) = (key(1).public(), key(2).public());
        let file = format!("\u{feff}{first}# the build machine\n{second}").replace('\n', "\r\n");
        assert_eq!(PublicKey::all_in(&file), Some(vec![first, second]));
    }

    #[test]
    fn a_key_file_with_anything_but_whole_ed25519_keys_is_refused() {
        let good = key(1).public().to_string();
        for bad in ["", "hello", &good.replace("MCow", "MFkw"), &good.replace(END, "")] {
            assert_eq!(PublicKey::all_in(bad), None, "{bad}");
        }
        assert_eq!(PublicKey::all_in(&format!("{good}{BEGIN}\nAAAA\n{END}")), None);
    }
}
