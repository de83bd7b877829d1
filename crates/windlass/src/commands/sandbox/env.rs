//! `windlass sandbox env`.

use serde_json::{Map, Value};
use windlass_model::Problem;
use windlass_sandbox::Google;

use super::LocalSandbox;
use crate::app::App;
use crate::view::{Text, quoted_for_shell};

pub(super) async fn show(app: &App, sandbox: &LocalSandbox, cluster: Option<&str>) -> Result<(), Problem> {
    let Google { endpoint, token } = sandbox.start(|_| ()).await?;
    let chosen = sandbox.find(cluster).await?;
    if cluster.is_none() {
        app.terminal.note(format_args!("KUBECONFIG is for the sandbox cluster {}", chosen.name));
    }
    let variables = [
        ("KUBECONFIG", chosen.kubeconfig.display().to_string()),
        ("GCP_API_ENDPOINT", endpoint.clone()),
        ("GCP_ACCESS_TOKEN", token.clone()),
        ("CLOUDSDK_API_ENDPOINT_OVERRIDES_GKEONPREM", format!("{endpoint}/")),
        ("CLOUDSDK_AUTH_ACCESS_TOKEN", token.clone()),
    ];
    let data: Map<String, Value> =
        variables.iter().map(|(name, value)| ((*name).into(), value.as_str().into())).collect();
    app.terminal.result(&data, |_| {
        let mut text = Text::default();
        for (name, value) in &variables {
            text.line(format_args!("export {name}={}", quoted_for_shell(value)));
        }
        text
    })
}
