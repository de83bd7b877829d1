//! The step between parsing a text and using its documents.

use windlass_stack::Reading;

use crate::Context;

/// No format is decrypted. Ciphertext is refused later, as text that only stands for a value.
pub(crate) async fn decrypt(reading: Reading, _: &Context) -> Reading {
    reading
}
