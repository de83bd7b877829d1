//! A reply read as it arrives, line by line.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use tokio::sync::OwnedSemaphorePermit;

use crate::Error;
use crate::body::{Reply, next_chunk};

const LONGEST_LINE: usize = 64 << 20;

/// The lines of a watch or a log. Dropping it closes the stream.
#[derive(Debug)]
pub struct Lines {
    reply: Reply,
    server: String,
    silence: Option<Duration>,
    buffer: BytesMut,
    _stream: Option<OwnedSemaphorePermit>,
}

impl Lines {
    pub(crate) fn new(
        reply: Reply,
        server: String,
        silence: Option<Duration>,
        stream: Option<OwnedSemaphorePermit>,
    ) -> Self {
        Self { reply, server, silence, buffer: BytesMut::new(), _stream: stream }
    }

    /// The texts of the reply's `Warning` headers.
    pub fn warnings(&self) -> Vec<String> {
        crate::response::warnings(self.reply.headers())
    }

    /// The next line without its line feed, or `None` at the end. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        let mut searched = 0;
        loop {
            if let Some(offset) = self.buffer[searched..].iter().position(|byte| *byte == b'\n') {
                let mut line = self.buffer.split_to(searched + offset + 1);
                line.truncate(searched + offset);
                return Ok(Some(line.freeze()));
            }
            searched = self.buffer.len();
            if searched > LONGEST_LINE {
                return Err(Error::TooLarge { server: self.server.clone(), limit: LONGEST_LINE });
            }
            match next_chunk(&mut self.reply, &self.server, self.silence.unwrap_or(Duration::MAX)).await? {
                Some(chunk) => self.buffer.extend_from_slice(&chunk),
                None => return Ok((searched > 0).then(|| self.buffer.split().freeze())),
            }
        }
    }
}
