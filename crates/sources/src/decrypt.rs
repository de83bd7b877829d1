//! The step between parsing a text and using its documents.

use windlass_engine::{FieldPath, Marked};
use windlass_stack::{Parsed, Reading};

use crate::Context;
use crate::sops::{Mac, needs_decrypting};

/// What every plan shows of a resource, also if sops was left to encrypt the whole file.
const IDENTITY: [&[&str]; 9] = [
    &["apiVersion"],
    &["kind"],
    &["metadata", "name"],
    &["metadata", "namespace"],
    &["metadata", "parent"],
    &["metadata", "project"],
    &["metadata", "location"],
    &["metadata", "annotations", "windlass/depends-on"],
    &["metadata", "annotations", "windlass/restart-on"],
];

/// Decrypts the documents that sops encrypted, and marks what it had hidden as secret.
pub(crate) async fn decrypt(mut reading: Reading, mac: Mac, context: &Context) -> Reading {
    let Some(first) = reading.documents.iter().find(|document| needs_decrypting(&document.value)) else {
        return reading;
    };
    // The rest of a file with a broken document would only fail its MAC.
    if reading.problems.iter().any(|problem| problem.is_error()) {
        return Reading { documents: Vec::new(), ..reading };
    }
    let place = first.place.join("sops");
    let values = reading.documents.iter_mut().map(|document| document.value.take()).collect();
    match context.sops.decrypt(place.file(), values, mac).await {
        Ok(decrypted) => {
            for (document, Marked { value, secret, .. }) in reading.documents.iter_mut().zip(decrypted) {
                document.value = value;
                document.secret.extend(secret);
            }
            reading
        }
        Err(problem) => problem.at(place.key()).into(),
    }
}

/// Takes the marks off the fields that say which resource a document is.
pub(crate) fn reveal_identity(resource: &mut Parsed) {
    resource.secret.retain(|mark| !IDENTITY.iter().any(|keys| *mark == FieldPath::keys(keys.iter().copied())));
}
