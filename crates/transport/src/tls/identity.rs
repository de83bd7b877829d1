//! A client certificate, and its key in any of the forms that kubectl reads.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::{certificates, provider, without_mark};
use crate::Error;

/// The object identifier of the curve P-521, in DER.
const P521: [u8; 7] = [0x06, 0x05, 0x2b, 0x81, 0x04, 0x00, 0x23];

/// A client certificate with its key.
#[derive(Clone)]
pub struct Identity(pub(super) Arc<CertifiedKey>);

impl Identity {
    /// Reads a PEM certificate chain and a PEM private key.
    pub fn from_pem(certificate: &[u8], key: &[u8]) -> Result<Self, Error> {
        let refusal = |why: &str| Error::Settings(format!("the client key {why}"));
        let chain = certificates(certificate, "the client certificate")?;
        let key = PrivateKeyDer::from_pem_slice(without_mark(key))
            .map_err(|_| refusal("holds no unencrypted PEM private key"))?;
        let der = key.secret_der();
        // As in kubectl, the content decides the form, whatever the label says.
        let forms = [
            PrivateKeyDer::Pkcs8(der.to_vec().into()),
            PrivateKeyDer::Pkcs1(der.to_vec().into()),
            PrivateKeyDer::Sec1(der.to_vec().into()),
        ];
        let mut forms = forms.into_iter().chain(chain.first().and_then(|leaf| with_public_part(der, leaf)));
        let key = forms.find_map(|form| provider().key_provider.load_private_key(form).ok()).ok_or_else(|| {
            let is_p521 = der.windows(P521.len()).any(|bytes| bytes == P521);
            let kind = if is_p521 { "P-521, which" } else { "damaged, or of a kind that" };
            refusal(&format!(
                "is {kind} windlass's TLS library cannot use; it takes RSA of 2048 to 4096 bits, P-256, P-384 and Ed25519"
            ))
        })?;
        let certified = CertifiedKey::new(chain, key);
        // Only a plain mismatch is refused: rustls cannot parse the X.509 v1 certificates that API servers accept.
        if certified.keys_match() == Err(rustls::InconsistentKeys::KeyMismatch.into()) {
            return Err(refusal("does not belong to the client certificate"));
        }
        Ok(Self(Arc::new(certified)))
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.cert == other.0.cert
    }
}

impl std::fmt::Debug for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Identity(..)")
    }
}

/// An elliptic key may leave out its public part, which ring insists on. The certificate has it, and ring checks that
/// the two fit.
fn with_public_part(key: &[u8], certificate: &CertificateDer<'_>) -> Option<PrivateKeyDer<'static>> {
    // The version 1, then the private number as 32 or 48 bytes.
    let start = key.windows(5).position(|bytes| matches!(bytes, [2, 1, 1, 4, 32 | 48]))?;
    let size = key[start + 4];
    let private = key.get(start..start + 5 + usize::from(size))?;
    let info = webpki::anchor_from_trusted_cert(certificate).ok()?.subject_public_key_info;
    let point_size = 2 * size + 1;
    let point = info.get(info.len().checked_sub(point_size.into())?..)?;
    let body = [private, &[0xa1, point_size + 3, 0x03, point_size + 1, 0], point].concat();
    let length = u8::try_from(body.len()).ok()?;
    let header = if length < 0x80 { vec![0x30, length] } else { vec![0x30, 0x81, length] };
    Some(PrivateKeyDer::Sec1([header, body].concat().into()))
}
