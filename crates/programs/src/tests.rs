use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::*;

/// Holds `bin/other` and `bin/tool`, whose text is "wanted".
const ARCHIVE: &[u8] = include_bytes!("sample.tar.bz2");
const SAMPLE: Package = Package {
    file: "sample.tar.bz2",
    sha256: "4602548c8e67b82a46e761680bec6aa8fce1e15a5cb6945cea8ea8188cc091c2",
    size: ARCHIVE.len() as u64,
    programs: &["tool"],
};

/// Serves `body` as the sample, and counts the downloads.
async fn channel(body: &'static [u8]) -> (String, Arc<AtomicU64>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, downloads) = (format!("http://{}/", listener.local_addr().unwrap()), Arc::new(AtomicU64::new(0)));
    let counter = downloads.clone();
    let download = axum::routing::get(async move || {
        counter.fetch_add(1, Relaxed);
        body
    });
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/sample.tar.bz2", download)).into_future());
    (url, downloads)
}

#[tokio::test]
async fn concurrent_installs_download_once() {
    let (cache, (url, downloads), received) = (tempfile::tempdir().unwrap(), channel(ARCHIVE).await, AtomicU64::new(0));
    let progress = |progress: Download| received.store(progress.received, Relaxed);
    let installs = (0..4).map(|_| SAMPLE.install_from(&url, cache.path(), &progress));
    for folder in futures::future::try_join_all(installs).await.unwrap() {
        assert_eq!(std::fs::read_to_string(folder.join("tool")).unwrap(), "wanted\n");
        assert_eq!(std::fs::read_dir(folder).unwrap().count(), 1);
    }
    assert_eq!((downloads.load(Relaxed), received.load(Relaxed)), (1, SAMPLE.size));
}

#[tokio::test]
async fn a_cut_download_is_refused_and_does_not_spoil_the_next() {
    let cache = tempfile::tempdir().unwrap();
    let error = SAMPLE.install_from(&channel(&ARCHIVE[..50]).await.0, cache.path(), &|_| ()).await.unwrap_err();
    assert!(error.to_string().contains("SHA-256"), "{error}");
    assert!(!cache.path().join("sample").exists());

    let folder = SAMPLE.install_from(&channel(ARCHIVE).await.0, cache.path(), &|_| ()).await.unwrap();
    assert!(folder.join("tool").is_file());
}
