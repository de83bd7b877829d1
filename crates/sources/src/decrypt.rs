//! The step between parsing a text and using its documents.

use std::path::Path;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use windlass_model::secrecy::{Secrets, is_meant_to_stay_encrypted, is_secret_object};
use windlass_model::{FieldPath, Marked, Problem};
use windlass_stack::{IDENTITY_FIELDS, Parsed, Reading};

use crate::Context;
use crate::sops::{EncryptedFile, Mac, needs_decrypting};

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

/// Decrypts each value of a Secret that is itself an encrypted file, as a generator that was run elsewhere leaves it.
pub(crate) async fn decrypt_embedded(resource: &mut Parsed, context: &Context) -> Result<(), Problem> {
    if !is_secret_object(&resource.value) || is_meant_to_stay_encrypted(&resource.value) {
        return Ok(());
    }
    let Some(data) = resource.value.get_mut("data").and_then(|data| data.as_object_mut()) else { return Ok(()) };
    for (key, value) in data {
        let bytes = STANDARD.decode(value.as_str().unwrap_or_default().replace('\n', "")).unwrap_or_default();
        let Some(file) = EncryptedFile::recognise(Path::new(key), &String::from_utf8_lossy(&bytes)) else { continue };
        let (name, place) = (format!("the value of `{key}`"), resource.place.join("data").join(key.as_str()));
        let plaintext = context.sops.decrypt_file(&name, &file, &mut Secrets::default()).await;
        *value = STANDARD.encode(plaintext.map_err(|problem| problem.at(place.key()))?.real).into();
    }
    Ok(())
}

/// Takes the marks off the fields that say which resource a document is. sops may have encrypted the whole file.
pub(crate) fn reveal_identity(resource: &mut Parsed) {
    resource.secret.retain(|mark| !IDENTITY_FIELDS.iter().any(|keys| *mark == FieldPath::keys(keys.iter().copied())));
}
