//! The six kinds, and the rules about each that the API's description has only in prose, or not at all.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Admin,
    User,
    Pool,
}

pub(super) struct Platform {
    pub version_field: &'static str,
    /// Real releases, oldest first.
    pub versions: &'static [&'static str],
    /// From this minor version on, a user cluster may not be newer than its admin cluster. Before it, it goes first.
    pub admin_leads_from: u32,
    /// Whether a version's bundle must be on the admin cluster before a user cluster can run it.
    pub needs_bundles: bool,
    pub admin_collection: &'static str,
    /// The annotations that the service adds.
    pub annotations: &'static [&'static str],
    /// The message that holds the Pod and Service ranges.
    pub ranges: &'static str,
}

static VMWARE: Platform = Platform {
    version_field: "onPremVersion",
    versions: &[
        "1.30.600-gke.68",
        "1.30.700-gke.56",
        "1.31.0-gke.889",
        "1.31.100-gke.136",
        "1.31.200-gke.58",
        "1.32.100-gke.106",
        "1.32.700-gke.64",
        "1.33.0-gke.799",
        "1.33.200-gke.70",
        "1.34.100-gke.93",
    ],
    admin_leads_from: 31,
    needs_bundles: true,
    admin_collection: "vmwareAdminClusters",
    annotations: &["onprem.cluster.gke.io/managed-by"],
    ranges: "networkConfig",
};

static BARE_METAL: Platform = Platform {
    version_field: "bareMetalVersion",
    versions: &[
        "1.30.0-gke.1930",
        "1.31.0-gke.889",
        "1.31.100-gke.136",
        "1.31.200-gke.59",
        "1.32.0-gke.1087",
        "1.32.100-gke.106",
        "1.33.0-gke.799",
        "1.33.100-gke.89",
        "1.33.200-gke.70",
    ],
    admin_leads_from: 30,
    needs_bundles: false,
    admin_collection: "bareMetalAdminClusters",
    annotations: &[
        "baremetal.cluster.gke.io/managed-by",
        "alpha.baremetal.cluster.gke.io/managed-by",
        "preview.baremetal.cluster.gke.io/managed-by",
    ],
    ranges: "networkConfig.islandModeCidr",
};

/// Where a kind's machines are described.
pub(super) enum Machines {
    /// The message with their count and size, its field for memory, and the block of their fixed addresses.
    Virtual { size: &'static str, memory: &'static str, ip_block: Option<&'static str> },
    /// The message that lists them.
    Physical { config: &'static str },
}

pub(super) struct Kind {
    pub schema: &'static str,
    pub collection: &'static str,
    pub role: Role,
    pub platform: &'static Platform,
    pub longest_id: usize,
    pub immutable: &'static [&'static str],
    /// Values for fields that the caller leaves unset.
    pub defaults: &'static [(&'static str, &'static str)],
    pub machines: Machines,
    /// What enrolling finds on the premises when the emulator has never seen the resource, as JSON.
    pub found_by_enroll: &'static str,
}

const BARE_METAL_CONTROL_PLANE: Machines =
    Machines::Physical { config: "controlPlane.controlPlaneNodePoolConfig.nodePoolConfig" };

const BARE_METAL_DEFAULTS: &[(&str, &str)] =
    &[("nodeAccessConfig.loginUser", "root"), ("nodeConfig.maxPodsPerNode", "110")];

const VMWARE_DEFAULTS: &[(&str, &str)] =
    &[("controlPlaneNode.cpus", "4"), ("controlPlaneNode.memory", "8192"), ("controlPlaneNode.replicas", "1")];

static KINDS: [Kind; 6] = [
    Kind {
        schema: "VmwareAdminCluster",
        collection: "vmwareAdminClusters",
        role: Role::Admin,
        platform: &VMWARE,
        longest_id: 63,
        immutable: &["networkConfig.podAddressCidrBlocks", "networkConfig.serviceAddressCidrBlocks"],
        defaults: VMWARE_DEFAULTS,
        machines: Machines::Virtual {
            size: "controlPlaneNode",
            memory: "memory",
            ip_block: Some("networkConfig.haControlPlaneConfig.controlPlaneIpBlock"),
        },
        found_by_enroll: include_str!("enrolled/vmware-admin-cluster.json"),
    },
    Kind {
        schema: "VmwareCluster",
        collection: "vmwareClusters",
        role: Role::User,
        platform: &VMWARE,
        longest_id: 40,
        immutable: &[
            "adminClusterMembership",
            "networkConfig.podAddressCidrBlocks",
            "networkConfig.serviceAddressCidrBlocks",
        ],
        defaults: VMWARE_DEFAULTS,
        machines: Machines::Virtual {
            size: "controlPlaneNode",
            memory: "memory",
            ip_block: Some("networkConfig.controlPlaneV2Config.controlPlaneIpBlock"),
        },
        found_by_enroll: include_str!("enrolled/vmware-cluster.json"),
    },
    Kind {
        schema: "VmwareNodePool",
        collection: "vmwareNodePools",
        role: Role::Pool,
        platform: &VMWARE,
        longest_id: 40,
        immutable: &[],
        defaults: &[("config.cpus", "4"), ("config.memoryMb", "8192"), ("config.bootDiskSizeGb", "40")],
        machines: Machines::Virtual { size: "config", memory: "memoryMb", ip_block: None },
        found_by_enroll: r#"{"config": {"imageType": "ubuntu_cgv2", "replicas": "1"}}"#,
    },
    Kind {
        schema: "BareMetalAdminCluster",
        collection: "bareMetalAdminClusters",
        role: Role::Admin,
        platform: &BARE_METAL,
        longest_id: 63,
        immutable: &[
            "networkConfig.islandModeCidr.podAddressCidrBlocks",
            "networkConfig.islandModeCidr.serviceAddressCidrBlocks",
        ],
        defaults: BARE_METAL_DEFAULTS,
        machines: BARE_METAL_CONTROL_PLANE,
        found_by_enroll: include_str!("enrolled/bare-metal-admin-cluster.json"),
    },
    Kind {
        schema: "BareMetalCluster",
        collection: "bareMetalClusters",
        role: Role::User,
        platform: &BARE_METAL,
        longest_id: 63,
        immutable: &["adminClusterMembership", "networkConfig.islandModeCidr.podAddressCidrBlocks"],
        defaults: BARE_METAL_DEFAULTS,
        machines: BARE_METAL_CONTROL_PLANE,
        found_by_enroll: include_str!("enrolled/bare-metal-cluster.json"),
    },
    Kind {
        schema: "BareMetalNodePool",
        collection: "bareMetalNodePools",
        role: Role::Pool,
        platform: &BARE_METAL,
        longest_id: 63,
        immutable: &[],
        defaults: &[("nodePoolConfig.operatingSystem", "LINUX")],
        machines: Machines::Physical { config: "nodePoolConfig" },
        found_by_enroll: "{}",
    },
];

impl Kind {
    pub fn in_collection(collection: &str) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.collection == collection)
    }

    /// The parameter that names a new resource, such as `vmwareClusterId`.
    pub fn id_parameter(&self) -> String {
        format!("{}Id", self.collection.trim_end_matches('s'))
    }
}

/// A kind is stored as its collection's name.
impl serde::Serialize for Kind {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.collection)
    }
}

impl<'de> serde::Deserialize<'de> for &'static Kind {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let collection = String::deserialize(deserializer)?;
        Kind::in_collection(&collection).ok_or_else(|| serde::de::Error::custom(format!("unknown kind {collection}")))
    }
}
