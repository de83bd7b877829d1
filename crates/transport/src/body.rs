//! Reads a reply's body, within limits on its size and its time.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use flate2::write::GzDecoder;
use http::header::CONTENT_ENCODING;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::Instant;

use crate::{Error, Response};

/// The bytes of all replies that are being read. Sixteen endless ones at once must fit in memory as well as one.
const UNFINISHED_BYTES: usize = 512 << 20;
/// A reply earns a second beyond its timeout with this many bytes, so that a slow link works and a drip does not.
const BYTES_PER_SECOND: u64 = 4096;
const LONGEST_EXTENSION: Duration = Duration::from_secs(600);

static UNFINISHED: AtomicUsize = AtomicUsize::new(0);

/// A reply whose body is still to come.
pub(crate) type Reply = http::Response<Incoming>;

/// Reads a reply to its end.
pub(crate) async fn read(mut reply: Reply, server: &str, timeout: Duration) -> Result<Response, Error> {
    let unusable = |error: io::Error| match error.kind() {
        io::ErrorKind::FileTooLarge => Error::TooLarge { server: server.to_owned(), limit: UNFINISHED_BYTES },
        _ => Error::ReplyLost { server: server.to_owned(), cause: error.to_string() },
    };
    let is_gzip = reply.headers_mut().remove(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip");
    let (mut buffer, mut received, started) = (Buffer::default(), 0, Instant::now());
    let mut decoder = is_gzip.then(|| GzDecoder::new(Buffer::default()));
    while let Some(chunk) = next_chunk(&mut reply, server, timeout).await? {
        received += chunk.len() as u64;
        match &mut decoder {
            Some(decoder) => decoder.write_all(&chunk).map_err(unusable)?,
            None => buffer.write_all(&chunk).map_err(unusable)?,
        }
        let deadline = timeout.saturating_add(Duration::from_secs(received / BYTES_PER_SECOND).min(LONGEST_EXTENSION));
        if started.elapsed() > deadline {
            return Err(Error::Unending { server: server.to_owned(), after: format!("{} s", deadline.as_secs()) });
        }
    }
    if let Some(decoder) = decoder.filter(|_| received > 0) {
        buffer = decoder.finish().map_err(unusable)?;
    }
    let (head, body) = (reply.into_parts().0, std::mem::take(&mut buffer.bytes).into());
    Ok(Response { status: head.status, headers: head.headers, body, repeated: false })
}

pub(crate) async fn next_chunk(reply: &mut Reply, server: &str, silence: Duration) -> Result<Option<Bytes>, Error> {
    let frame = tokio::time::timeout(silence, reply.body_mut().frame()).await.map_err(|_| silent(server, silence))?;
    let frame = frame.transpose().map_err(|error| Error::from_hyper(server, &error))?;
    // Only trailers are not data, and nothing follows them.
    Ok(frame.and_then(|frame| frame.into_data().ok()))
}

pub(crate) fn silent(server: &str, silence: Duration) -> Error {
    Error::ReplyLost { server: server.to_owned(), cause: format!("nothing came for {silence:?}") }
}

/// Memory that counts towards [`UNFINISHED_BYTES`] until it is dropped.
#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    counted: usize,
}

impl Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.counted += bytes.len();
        let total = UNFINISHED.fetch_add(bytes.len(), Ordering::Relaxed) + bytes.len();
        // An ordinary reply is not to blame for an endless one beside it.
        if total > UNFINISHED_BYTES && self.counted > UNFINISHED_BYTES / 64 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        UNFINISHED.fetch_sub(self.counted, Ordering::Relaxed);
    }
}
