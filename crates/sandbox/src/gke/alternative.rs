//! The other plausible behaviour, wherever the emulator's own is a guess. A client must work with both.

/// One way in which the real service may differ from the emulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alternative {
    /// A refusal has its code, other words and no details.
    TerseErrors,
    /// A failed preflight check refuses the request, where otherwise it fails the operation.
    EarlyPreflight,
    /// A busy cluster answers `ABORTED`, and refuses `validateOnly` too.
    BusyAborts,
    /// Operations report no stages.
    NoProgress,
    /// The operation of a `validateOnly` request cannot be read again.
    ForgottenChecks,
    /// An update shows in the resource only when it ends.
    LateUpdates,
    /// A cancelled operation runs to its end.
    CancelIgnored,
    /// A user cluster may name an admin cluster that the API does not know.
    UnknownAdmins,
    /// A cluster can be removed whatever rests on it.
    UnforcedRemoval,
    /// New memberships are in `global`.
    GlobalMemberships,
    /// `global` does not stand for a regional membership.
    ExactMemberships,
    /// What is enrolled again still has its annotations.
    KeptAnnotations,
    /// A user cluster trails its admin cluster by one minor version at most.
    NarrowSkew,
    /// Every VMware admin cluster has `platformConfig`.
    AlwaysPlatformConfig,
    /// A mask cannot reach below the messages that gcloud names whole.
    ShallowMasks,
    /// A message whose last field is cleared stays, empty.
    EmptyMessages,
    /// Pools get no default sizes.
    NoPoolDefaults,
    /// Only `us-west1` and `us-east4` are offered.
    FewRegions,
    /// Clusters cannot be listed until `queryVersionConfig` has made the project's service agent.
    NoServiceAgent,
}

impl Alternative {
    /// Every one.
    pub const ALL: [Self; 19] = [
        Self::TerseErrors,
        Self::EarlyPreflight,
        Self::BusyAborts,
        Self::NoProgress,
        Self::ForgottenChecks,
        Self::LateUpdates,
        Self::CancelIgnored,
        Self::UnknownAdmins,
        Self::UnforcedRemoval,
        Self::GlobalMemberships,
        Self::ExactMemberships,
        Self::KeptAnnotations,
        Self::NarrowSkew,
        Self::AlwaysPlatformConfig,
        Self::ShallowMasks,
        Self::EmptyMessages,
        Self::NoPoolDefaults,
        Self::FewRegions,
        Self::NoServiceAgent,
    ];
}
