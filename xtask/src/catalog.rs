//! Regenerates the descriptions that are built into windlass.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use windlass_catalog::{Api, Family, KubeVersion};
use windlass_transport::{Client, ConnectionSettings, Credentials, Request, StatusCode, Tls, Trust};

/// Regenerate one built-in API description, from a file or a running API server
#[derive(clap::Args)]
pub struct Args {
    /// An OpenAPI or Discovery document, in JSON
    #[arg(required_unless_present = "server")]
    file: Option<PathBuf>,
    /// The URL of an API server with no custom resources
    #[arg(long, env = "KUBE_API", requires_all = ["token", "certificate_authority"])]
    server: Option<String>,
    /// A bearer token for the server
    #[arg(long, env = "KUBE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// The server's certificate authority, in PEM
    #[arg(long, env = "KUBE_CA")]
    certificate_authority: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let api = match &args.file {
        Some(file) => Api::import(&serde_json::from_slice(&read(file)?).context("the file is not JSON")?)?,
        None => tokio::runtime::Runtime::new()?.block_on(from_server(&args))?,
    };
    let name = match api.family() {
        Family::Kubernetes => format!("kubernetes-{}.bin", api.version().parse::<KubeVersion>()?),
        Family::Google => format!("{}-{}.bin", api.name(), api.version()),
    };
    let packed = api.pack()?;
    let target = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/catalog/data").join(&name);
    fs::write(&target, &packed).with_context(|| format!("cannot write {}", target.display()))?;
    println!("{name}: {} operations, {} kinds, {} bytes", api.operations().count(), api.kinds().count(), packed.len());
    Ok(())
}

fn read(file: &Path) -> Result<Vec<u8>> {
    fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}

/// OpenAPI v3, which has defaults and more enums, is laid over v2 where the server has both.
async fn from_server(args: &Args) -> Result<Api> {
    let (Some(server), Some(token), Some(authority)) = (&args.server, &args.token, &args.certificate_authority) else {
        anyhow::bail!("give a file, or set KUBE_API, KUBE_TOKEN and KUBE_CA");
    };
    let tls = Tls { trust: Trust::Bundle(read(authority)?), ..Tls::default() };
    let credentials = Credentials::bearer(token.as_str());
    let client = Client::new(server, ConnectionSettings { tls, credentials, ..ConnectionSettings::default() })?;
    let get = async |path: &str| -> Result<Option<Value>> {
        let reply = client.send(Request::get(format!("/openapi/{path}"))).await?;
        match reply.status {
            StatusCode::OK => Ok(Some(reply.json()?)),
            StatusCode::NOT_FOUND => Ok(None),
            status => anyhow::bail!("the server answered /openapi/{path} with {status}"),
        }
    };

    let v2 = get("v2").await?.context("the server has no /openapi/v2")?;
    let mut api = Api::import(&v2)?;
    let index = get("v3").await?.unwrap_or_default();
    let mut groups: Vec<_> = index["paths"].as_object().into_iter().flat_map(|paths| paths.keys()).collect();
    groups.sort();
    for group in groups {
        let mut document = get(&format!("v3/{group}")).await?.with_context(|| format!("{group} has gone"))?;
        document["info"] = v2["info"].clone();
        api = Api::import(&document)?.merge(api);
    }
    Ok(api)
}
