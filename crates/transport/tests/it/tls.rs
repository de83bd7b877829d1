use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use windlass_transport::{ConnectionSettings, Error, Identity, Request, Tls, Trust};

use crate::server::{Act, Server};

/// A server whose self-signed certificate is marked as a CA, and trust in that certificate.
#[expect(deprecated, reason = "ring is the one provider that is built")]
async fn self_signed(name: &str, adjust: fn(&mut CertificateParams)) -> (Server, Trust) {
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    adjust(&mut params);
    let certificate = params.self_signed(&key).unwrap();
    let config = (rustls::ServerConfig::builder().with_no_client_auth())
        .with_single_cert(vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into());
    let server = Server::start_with(Some(Arc::new(config.unwrap()).into()), Arc::new(|_, _| Act::Reply(200, ""))).await;
    (server, Trust::Bundle(certificate.pem().into()))
}

async fn connect(server: &Server, trust: &Trust, server_name: Option<&str>) -> Result<(), Error> {
    let tls = Tls { trust: trust.clone(), server_name: server_name.map(str::to_owned), identity: None };
    server
        .client_with(ConnectionSettings { tls, ..ConnectionSettings::default() })
        .send(Request::get("/"))
        .await
        .map(drop)
}

#[tokio::test]
async fn a_server_may_present_the_configured_authority_itself_and_no_other() {
    let (server, trust) = self_signed("127.0.0.1", |_| {}).await;
    let (_, other) = self_signed("127.0.0.1", |_| {}).await;
    for wrong in [other, Trust::System] {
        assert!(matches!(connect(&server, &wrong, None).await, Err(Error::Tls { .. })));
    }
    assert!(server.requests().is_empty());
    connect(&server, &trust, None).await.unwrap();
    connect(&server, &Trust::Insecure, None).await.unwrap();
}

#[tokio::test]
async fn the_name_is_checked_and_can_be_given() {
    let (server, trust) = self_signed("cluster.invalid", |_| {}).await;
    for wrong in [None, Some("other.invalid")] {
        assert!(matches!(connect(&server, &trust, wrong).await, Err(Error::Tls { .. })));
    }
    connect(&server, &trust, Some("cluster.invalid")).await.unwrap();
}

#[tokio::test]
async fn an_expired_certificate_is_refused_even_as_its_own_authority() {
    let (server, trust) = self_signed("127.0.0.1", |params| params.not_after = rcgen::date_time_ymd(2001, 1, 1)).await;
    let error = connect(&server, &trust, None).await.unwrap_err();
    assert!(error.to_string().contains("expired"), "{error}");
}

#[test]
fn a_key_that_belongs_to_another_certificate_is_refused() {
    let pair = rcgen::generate_simple_self_signed([]).unwrap();
    let with_key = |key: &KeyPair| Identity::from_pem(pair.cert.pem().as_bytes(), key.serialize_pem().as_bytes());
    assert!(with_key(&pair.signing_key).is_ok());
    assert!(with_key(&KeyPair::generate().unwrap()).unwrap_err().to_string().contains("does not belong"));
}
