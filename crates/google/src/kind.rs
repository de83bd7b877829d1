//! The six kinds, and the rules about them that the Discovery document leaves out.

/// The API group of every GKE On-Prem resource.
pub const GROUP: &str = "gkeonprem.googleapis.com";
/// The `apiVersion` of every document.
pub(crate) const API_VERSION: &str = "gkeonprem.googleapis.com/v1";

/// Whether this names one of the six kinds, in any case.
pub fn is_kind(kind: &str) -> bool {
    Kind::named(kind).is_some()
}

/// What the machines are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Platform {
    Vmware,
    BareMetal,
}

/// A kind's place in the order of creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Tier {
    Admin,
    User,
    Pool,
}

/// One row of [`KINDS`].
#[derive(Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Kind {
    pub tier: Tier,
    pub platform: Platform,
    /// Also the name of its schema.
    pub name: &'static str,
    /// Its segment in a resource name.
    pub collection: &'static str,
    /// The field that holds its version.
    pub version_field: Option<&'static str>,
    /// Fields that cannot change after creation. The service refuses any others when it checks the change.
    pub immutable: &'static [&'static str],
}

pub(crate) static KINDS: [Kind; 6] = [
    Kind {
        tier: Tier::Admin,
        platform: Platform::Vmware,
        name: "VmwareAdminCluster",
        collection: "vmwareAdminClusters",
        version_field: Some("onPremVersion"),
        immutable: &["networkConfig.podAddressCidrBlocks", "networkConfig.serviceAddressCidrBlocks"],
    },
    Kind {
        tier: Tier::Admin,
        platform: Platform::BareMetal,
        name: "BareMetalAdminCluster",
        collection: "bareMetalAdminClusters",
        version_field: Some("bareMetalVersion"),
        immutable: &[
            "networkConfig.islandModeCidr.podAddressCidrBlocks",
            "networkConfig.islandModeCidr.serviceAddressCidrBlocks",
        ],
    },
    Kind {
        tier: Tier::User,
        platform: Platform::Vmware,
        name: "VmwareCluster",
        collection: "vmwareClusters",
        version_field: Some("onPremVersion"),
        immutable: &[ADMIN_MEMBERSHIP, "networkConfig.podAddressCidrBlocks", "networkConfig.serviceAddressCidrBlocks"],
    },
    Kind {
        tier: Tier::User,
        platform: Platform::BareMetal,
        name: "BareMetalCluster",
        collection: "bareMetalClusters",
        version_field: Some("bareMetalVersion"),
        immutable: &[ADMIN_MEMBERSHIP, "networkConfig.islandModeCidr.podAddressCidrBlocks"],
    },
    Kind {
        tier: Tier::Pool,
        platform: Platform::Vmware,
        name: "VmwareNodePool",
        collection: "vmwareNodePools",
        version_field: Some("onPremVersion"),
        immutable: &[],
    },
    Kind {
        tier: Tier::Pool,
        platform: Platform::BareMetal,
        name: "BareMetalNodePool",
        collection: "bareMetalNodePools",
        version_field: None,
        immutable: &[],
    },
];

/// The field by which a user cluster names its admin cluster.
pub(crate) const ADMIN_MEMBERSHIP: &str = "adminClusterMembership";
/// The field by which a VMware cluster's upgrade leaves its pools as they are.
pub(crate) const CONTROL_PLANE_ONLY: &str = "upgradePolicy.controlPlaneOnly";
/// The field by which a VMware pool runs its cluster's load balancer.
pub(crate) const LOAD_BALANCER: &str = "config.enableLoadBalancer";
/// Top-level fields that are the server's, although the description does not always say so.
pub(crate) const SERVER_FIELDS: [&str; 3] = ["name", "etag", "validationCheck"];
/// The prefixes of annotations that the server adds.
pub(crate) const SERVER_ANNOTATIONS: [&str; 4] = [
    "onprem.cluster.gke.io/",
    "baremetal.cluster.gke.io/",
    "alpha.baremetal.cluster.gke.io/",
    "preview.baremetal.cluster.gke.io/",
];
/// Fields that tell one list item from another, in order of preference.
pub(crate) const ITEM_KEYS: [&str; 9] =
    ["pool", "nodeIp", "ip", "ipAddress", "username", "argument", "key", "category", "gateway"];

impl Kind {
    /// The kind with this name, in any case.
    pub fn named(name: &str) -> Option<&'static Kind> {
        KINDS.iter().find(|kind| kind.name.eq_ignore_ascii_case(name))
    }

    /// The kind at another tier of the same platform.
    pub fn at(&self, tier: Tier) -> &'static Kind {
        let found = KINDS.iter().find(|kind| kind.tier == tier && kind.platform == self.platform);
        found.expect("each platform has every tier")
    }

    /// The most characters in a name: VMware's own limit, or else RFC 1123's.
    pub fn longest_name(&self) -> usize {
        if self.platform == Platform::Vmware && self.tier != Tier::Admin { 40 } else { 63 }
    }

    /// Whether an update mask names this message whole, as gcloud does. Deeper masks may never have met the service.
    pub fn is_masked_whole(&self, path: &str) -> bool {
        self.platform == Platform::Vmware
            && (path == "upgradePolicy" || (path.contains('.') && path != "controlPlaneNode.autoResizeConfig"))
    }

    /// The parameter that names a new resource, such as `vmwareClusterId`.
    pub fn id_parameter(&self) -> String {
        format!("{}Id", self.collection.trim_end_matches('s'))
    }

    /// The Discovery id of one of its methods.
    pub fn method_id(&self, method: &str) -> String {
        match self.tier {
            Tier::Pool => self.at(Tier::User).method_id(&format!("{}.{method}", self.collection)),
            _ => format!("gkeonprem.projects.locations.{}.{method}", self.collection),
        }
    }
}
