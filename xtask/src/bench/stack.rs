//! A stack of any size: Namespaces that each hold eleven apps of nine ordinary objects.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

const APPS_IN_A_NAMESPACE: usize = 11;

/// Each kind of an app: its API version, kind, plural and body. `APP` stands for the app's name.
const APP: [(&str, &str, &str, &str); 9] = [
    ("v1", "ServiceAccount", "serviceaccounts", "automountServiceAccountToken: false\n"),
    ("rbac.authorization.k8s.io/v1", "Role", "roles", include_str!("app/role.yaml")),
    ("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings", include_str!("app/role-binding.yaml")),
    ("v1", "ConfigMap", "configmaps", include_str!("app/config-map.yaml")),
    ("v1", "Secret", "secrets", "stringData:\n  password: APP-in-NAMESPACE-0123456789abcdef0123456789abcdef\n"),
    ("apps/v1", "Deployment", "deployments", include_str!("app/deployment.yaml")),
    ("v1", "Service", "services", include_str!("app/service.yaml")),
    ("networking.k8s.io/v1", "Ingress", "ingresses", include_str!("app/ingress.yaml")),
    ("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", include_str!("app/network-policy.yaml")),
];

pub struct Object {
    file: String,
    /// Its collection on the API server.
    pub collection: String,
    pub name: String,
    pub text: String,
}

pub struct Stack {
    pub name: String,
    pub folder: PathBuf,
    pub objects: Vec<Object>,
}

impl Stack {
    /// Writes `size` objects below `parent`, in Namespaces that start with the stack's name.
    pub fn generate(parent: &Path, name: &str, size: usize) -> Result<Self> {
        let objects = (0..).flat_map(|number| team(&format!("{name}-{number:03}"))).take(size).collect();
        let stack = Self { name: name.to_owned(), folder: parent.join(name).join("templates"), objects };
        std::fs::create_dir_all(&stack.folder)?;
        stack.write()?;
        std::fs::write(stack.chart().join("Chart.yaml"), format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"))?;
        Ok(stack)
    }

    /// The same objects as a Helm chart.
    pub fn chart(&self) -> PathBuf {
        self.folder.with_file_name("")
    }

    /// Gives ten Deployments a new image.
    pub fn change_ten(&mut self) -> Result<()> {
        for deployment in self.objects.iter_mut().filter(|object| object.text.contains("image: ")).take(10) {
            deployment.text = deployment.text.replace(":v2", ":v21");
        }
        self.write()
    }

    fn write(&self) -> Result<()> {
        let mut files: BTreeMap<&str, String> = BTreeMap::new();
        for object in &self.objects {
            files.entry(&object.file).or_default().push_str(&format!("---\n{}", object.text));
        }
        for (file, text) in files {
            let path = self.folder.join(file);
            path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            std::fs::write(path, text)?;
        }
        Ok(())
    }
}

/// The path of each kind's objects in all namespaces.
pub fn collections() -> impl Iterator<Item = String> {
    APP.iter().map(|(version, _, plural, _)| format!("{}/{plural}", root(version))).chain(["/api/v1/namespaces".into()])
}

fn root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version == "v1" { "api" } else { "apis" })
}

fn team(namespace: &str) -> Vec<Object> {
    let text =
        format!("apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {namespace}\n  labels:\n    owner: {namespace}\n");
    let mut objects = vec![Object {
        file: format!("{namespace}/0.yaml"),
        collection: "/api/v1/namespaces".into(),
        name: namespace.into(),
        text,
    }];
    for app in (0..APPS_IN_A_NAMESPACE).map(|number| format!("app{number}")) {
        objects.extend(APP.iter().map(|(version, kind, plural, body)| {
            let labels = "  labels:\n    app.kubernetes.io/name: APP\n    app.kubernetes.io/part-of: NAMESPACE\n";
            let text = format!(
                "apiVersion: {version}\nkind: {kind}\nmetadata:\n  name: APP\n  namespace: NAMESPACE\n{labels}{body}"
            );
            Object {
                file: format!("{namespace}/{app}.yaml"),
                collection: format!("{}/namespaces/{namespace}/{plural}", root(version)),
                name: app.clone(),
                text: text.replace("NAMESPACE", namespace).replace("APP", &app),
            }
        }));
    }
    objects
}
