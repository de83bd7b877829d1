//! The targets that read an API's description, or requests to it.

use axum::body::{Body, to_bytes};
use axum::http::{Request, StatusCode};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use serde_json::Value;
use windlass_catalog::{Api, Arguments, Catalog};
use windlass_sandbox::gke::Emulator;

/// A `call`. The first line names the operation, and each of the others is an argument.
pub fn arguments(input: &[u8]) -> bool {
    let path = |text: &str| {
        let (catalog, mut lines) = (Catalog::builtin(), text.lines());
        let operation = catalog.operation(lines.next()?).ok()?;
        Some(operation.request(&Arguments::parse(lines).ok()?).ok()?.path_and_query())
    };
    path(&String::from_utf8_lossy(input)).is_some()
}

/// CRDs, OpenAPI and Discovery documents, imported and then used.
pub fn description(input: &[u8]) -> bool {
    let Ok(document) = serde_json::from_slice(input) else { return false };
    let Ok(api) = Api::import(&document) else { return false };
    for schema in api.schema_names().filter_map(|name| api.schema(name)) {
        drop((schema.type_name(), schema.check(&document), schema.check(&document["example"])));
    }
    let arguments = Arguments::parse(["name=a", "namespace=a", "body.spec.size=1"]).expect("these are well formed");
    for operation in api.operations() {
        drop((operation.task_name(), operation.request(&arguments), api.route(operation.method, &operation.path)));
    }
    let kinds: Vec<_> = api.kinds().map(|kind| kind.gvk.kind.clone()).collect();
    let mut catalog = Catalog::builtin();
    catalog.add(api);
    for kind in kinds {
        drop(windlass_driver::catalog::schema(&catalog, Some(&kind), None));
        drop(windlass_driver::catalog::explain(&catalog, &kind, None, 3));
    }
    true
}

/// Requests to a new emulator, through no socket. Each line is a method, a path below one location and a body.
pub fn emulator(input: &[u8]) -> bool {
    crate::block_on(requests(&String::from_utf8_lossy(input)))
}

async fn requests(text: &str) -> bool {
    let service = TowerToHyperService::new(Emulator::start(Default::default()).expect("the emulator starts").router());
    let send = async |line: &str| -> Option<Value> {
        let mut words = line.splitn(3, ' ');
        let mut word = || words.next().unwrap_or_default();
        let request = Request::builder().method(word()).uri(format!("/v1/projects/acme/locations/us-west1/{}", word()));
        let Ok(reply) = service.call(request.body(Body::from(word().to_owned())).ok()?).await;
        let (head, body) = reply.into_parts();
        assert_ne!(head.status, StatusCode::INTERNAL_SERVER_ERROR, "the emulator failed on {line}");
        serde_json::from_slice(&to_bytes(body, usize::MAX).await.ok()?).ok().filter(|_| head.status.is_success())
    };
    for line in text.lines() {
        if send(line).await.is_none() {
            return false;
        }
        while send("GET operations?filter=done=false").await.is_some_and(|list| list["operations"][0].is_object()) {}
    }
    true
}
