//! A control plane's certificates, keys and tokens.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use ring::rand::SecureRandom;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Error, fingerprint, private_files};

/// The name under which the controllers, the scheduler and the simulator act.
pub(super) const SYSTEM_USER: &str = "sandbox-system";

/// Someone whom the API server knows by a token.
#[derive(Clone, Serialize, Deserialize)]
pub struct User {
    /// The name in audit logs and role bindings.
    pub name: String,
    /// The bearer token.
    pub token: String,
    /// What the user may do before any role is bound.
    pub rights: Rights,
}

/// What a user may do before any role is bound.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rights {
    /// Everything.
    All,
    /// Only what any authenticated user may.
    None,
}

impl User {
    /// A user with a new random token.
    pub fn new(name: impl Into<String>, rights: Rights) -> Result<Self, Error> {
        Ok(Self { name: name.into(), token: random_token()?, rights })
    }

    fn csv_line(&self) -> String {
        let Self { name, token, rights } = self;
        match rights {
            Rights::All => format!("{token},{name},{name},system:masters\n"),
            Rights::None => format!("{token},{name},{name}\n"),
        }
    }
}

pub(crate) fn random_token() -> Result<String, Error> {
    let mut bytes = [0; 24];
    let filled = ring::rand::SystemRandom::new().fill(&mut bytes);
    filled.map_err(|_| Error::Credentials("the system has no source of random numbers".into()))?;
    Ok(fingerprint::hex(&bytes))
}

/// What a control plane keeps between starts, beside the PEM files.
#[derive(Serialize, Deserialize)]
pub(super) struct Credentials {
    pub authority: String,
    pub admin: User,
    pub system: User,
}

impl Credentials {
    /// Reads the credentials in `folder`, or makes them.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let path = folder.join("credentials.json");
        if let Some(credentials) = private_files::read_json(&path)? {
            return Ok(credentials);
        }
        let credentials = Self {
            authority: write_certificates(folder)?,
            admin: User::new("admin", Rights::All)?,
            system: User::new(SYSTEM_USER, Rights::All)?,
        };
        // Written last: its presence says that the other files are complete.
        private_files::write_json(&path, &credentials)?;
        Ok(credentials)
    }

    /// The API server's token file.
    pub fn token_file(&self, others: &[User]) -> String {
        [&self.admin, &self.system].into_iter().chain(others).map(User::csv_line).collect()
    }
}

/// A kubeconfig with one context, called `name`.
pub fn kubeconfig(name: &str, url: &str, authority: &str, token: &str) -> Value {
    let cluster = json!({"server": url, "certificate-authority-data": BASE64_STANDARD.encode(authority)});
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    })
}

/// Writes the PEM files and returns the authority's certificate. Its key is not kept.
fn write_certificates(folder: &Path) -> Result<String, Error> {
    let mut params = named("windlass sandbox", &[])?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(params, new_key()?)?;
    private_files::write(&folder.join("ca.crt"), authority.pem())?;

    let mut server = named("kube-apiserver", &["127.0.0.1", "localhost"])?;
    server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let mut admin = named("admin", &[])?;
    admin.distinguished_name.push(DnType::OrganizationName, "system:masters");
    admin.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    for (name, mut params) in [("server", server), ("admin", admin)] {
        let key = new_key()?;
        params.use_authority_key_identifier_extension = true;
        private_files::write(&folder.join(format!("{name}.crt")), params.signed_by(&key, &authority)?.pem())?;
        private_files::write(&folder.join(format!("{name}.key")), key.serialize_pem())?;
    }

    let signer = new_key()?;
    private_files::write(&folder.join("accounts.key"), signer.serialize_pem())?;
    private_files::write(&folder.join("accounts.pub"), signer.public_key_pem())?;
    Ok(authority.pem())
}

fn named(common_name: &str, hosts: &[&str]) -> Result<CertificateParams, Error> {
    let mut params = CertificateParams::new(hosts.iter().map(ToString::to_string).collect::<Vec<_>>())?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    Ok(params)
}

/// P-256, as kubeadm offers. The library's default, P-384, makes every handshake slower.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}
