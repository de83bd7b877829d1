//! Everything that the emulator knows, and the file that keeps it.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::kinds::{Kind, Role};
use super::name::{Name, project_number};
use super::operation::Operation;
use super::resource::Resource;
use super::status::{Code, Status};
use super::{Alternative, Error};

const FORMAT: u32 = 1;

/// Older operations are forgotten, so that the cost of a change has a bound.
const FINISHED_OPERATIONS_KEPT: usize = 1000;

/// Cheap to clone: a change is made on a copy, which replaces the original only once it is saved.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct State {
    format: u32,
    /// The id of each project that was written to, by its number.
    projects: BTreeMap<String, String>,
    resources: BTreeMap<Name, Arc<Resource>>,
    /// Resources that left the API and are still on the premises, for a later enroll to find.
    pub unenrolled: BTreeMap<Name, Arc<Resource>>,
    /// Oldest first.
    pub operations: Vec<Arc<Operation>>,
    #[serde(skip)]
    pub alternatives: Vec<Alternative>,
}

impl Default for State {
    fn default() -> Self {
        Self {
            format: FORMAT,
            projects: BTreeMap::new(),
            resources: BTreeMap::new(),
            unenrolled: BTreeMap::new(),
            operations: Vec::new(),
            alternatives: Vec::new(),
        }
    }
}

impl State {
    /// A missing file is an empty state.
    pub fn load(path: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let unreadable = |reason: String| Error::UnreadableState { path: path.to_owned(), reason };
        let bytes = match std::fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            read => read.map_err(|error| unreadable(error.to_string()))?,
        };
        let Header { format } = serde_json::from_slice(&bytes).map_err(|error| unreadable(error.to_string()))?;
        if format > FORMAT {
            return Err(Error::NewerState { path: path.to_owned(), format });
        }
        serde_json::from_slice(&bytes).map_err(|error| unreadable(error.to_string()))
    }

    /// Replaces the file in one step, so that a kill leaves the old state or the new one.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    }

    pub fn has(&self, alternative: Alternative) -> bool {
        self.alternatives.contains(&alternative)
    }

    /// `name` with its project spelt as it was when first written to, whether by id or by number.
    pub fn canonical(&self, name: &Name) -> Name {
        self.projects.get(&project_number(name.project())).map_or_else(|| name.clone(), |id| name.in_project(id))
    }

    pub fn find(&self, name: &Name) -> Option<&Resource> {
        self.resources.get(name).map(Arc::as_ref)
    }

    pub fn get(&self, name: &Name) -> Result<&Resource, Status> {
        self.find(name).ok_or_else(|| Status::not_found(name))
    }

    pub fn find_mut(&mut self, name: &Name) -> Option<&mut Resource> {
        self.resources.get_mut(name).map(Arc::make_mut)
    }

    pub fn insert(&mut self, resource: Resource) {
        let project = resource.name.project();
        self.projects.entry(project_number(project)).or_insert_with(|| project.to_owned());
        self.resources.insert(resource.name.clone(), Arc::new(resource));
    }

    /// Removes a resource and its pools, and returns them.
    pub fn remove(&mut self, name: &Name) -> Vec<Arc<Resource>> {
        let names: Vec<_> = self.pools(name).map(|pool| pool.name.clone()).chain([name.clone()]).collect();
        names.iter().filter_map(|name| self.resources.remove(name)).collect()
    }

    /// In order of name.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.resources.values().map(Arc::as_ref)
    }

    pub fn pools(&self, cluster: &Name) -> impl Iterator<Item = &Resource> {
        let prefix = format!("{cluster}/");
        let after = self.resources.range(Name::new(prefix.clone())..);
        after.take_while(move |(name, _)| name.as_str().starts_with(&prefix)).map(|(_, pool)| pool.as_ref())
    }

    /// The admin cluster on `kind`'s platform that has this fleet membership.
    pub fn admin_with_membership(&self, kind: &Kind, membership: &str) -> Option<&Resource> {
        let find = |fits: fn(&Name, &str) -> bool| {
            let mut admins = self.resources().filter(|admin| admin.kind.collection == kind.platform.admin_collection);
            admins.find(|admin| admin.membership.as_ref().is_some_and(|own| fits(own, membership)))
        };
        find(Name::is).or_else(|| find(Name::answers_to).filter(|_| !self.has(Alternative::ExactMemberships)))
    }

    /// A pool's cluster, or a user cluster's admin cluster if that is enrolled.
    pub fn owner(&self, resource: &Resource) -> Option<&Resource> {
        match resource.kind.role {
            Role::Admin => None,
            Role::User => self.find(resource.admin_cluster.as_ref()?),
            Role::Pool => self.find(&resource.name.cluster()),
        }
    }

    /// A user cluster's pools, or an admin cluster's user clusters.
    pub fn dependants(&self, owner: &Name) -> impl Iterator<Item = &Resource> {
        let users = self.resources().filter(move |user| user.admin_cluster.as_ref() == Some(owner));
        self.pools(owner).chain(users)
    }

    pub fn operation(&self, name: &Name) -> Option<&Operation> {
        self.operations.iter().map(Arc::as_ref).rfind(|operation| operation.name == *name)
    }

    pub fn operation_mut(&mut self, name: &Name) -> Option<&mut Operation> {
        self.operations.iter_mut().rfind(|operation| operation.name == *name).map(Arc::make_mut)
    }

    pub fn add_operation(&mut self, operation: Operation) {
        let finished = |operation: &Arc<Operation>| operation.end.is_some();
        if self.operations.iter().filter(|operation| finished(operation)).count() >= FINISHED_OPERATIONS_KEPT
            && let Some(oldest) = self.operations.iter().position(finished)
        {
            self.operations.remove(oldest);
        }
        self.operations.push(Arc::new(operation));
    }

    /// A cluster and its pools take one operation at a time.
    pub fn check_idle(&self, name: &Name) -> Result<(), Status> {
        let cluster = name.cluster();
        let mut running =
            self.operations.iter().filter(|operation| operation.end.is_none() && !operation.validate_only);
        match running.find(|operation| operation.target.cluster() == cluster) {
            Some(operation) => {
                let code = if self.has(Alternative::BusyAborts) { Code::Aborted } else { Code::FailedPrecondition };
                Err(Status::new(code, format!("{cluster} is busy with {}; wait for it to end", operation.name)))
            }
            None => Ok(()),
        }
    }
}
