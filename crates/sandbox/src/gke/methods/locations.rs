//! The regions that the emulator offers.

use serde_json::{Value, json};

use crate::gke::call::Call;
use crate::gke::name::Name;
use crate::gke::state::State;
use crate::gke::status::Status;
use crate::gke::{Alternative, paging};

/// In order of name, as paging needs.
const REGIONS: &str = "\
    africa-south1 asia-east1 asia-east2 asia-northeast1 asia-northeast2 asia-northeast3 asia-south1 asia-south2 \
    asia-southeast1 asia-southeast2 australia-southeast1 australia-southeast2 europe-central2 europe-north1 \
    europe-southwest1 europe-west1 europe-west10 europe-west12 europe-west2 europe-west3 europe-west4 europe-west6 \
    europe-west8 europe-west9 me-central1 me-central2 me-west1 northamerica-northeast1 northamerica-northeast2 \
    southamerica-east1 southamerica-west1 us-central1 us-east1 us-east4 us-east5 us-south1 us-west1 us-west2 \
    us-west3 us-west4";

fn regions(state: &State) -> impl Iterator<Item = &'static str> + use<> {
    if state.has(Alternative::FewRegions) { "us-east4 us-west1" } else { REGIONS }.split(' ')
}

/// Refuses a name that is in no region.
pub(super) fn check(state: &State, name: &Name) -> Result<(), Status> {
    if regions(state).any(|region| region == name.location_id()) {
        Ok(())
    } else {
        Err(Status::not_found(name.location()))
    }
}

pub(super) fn get(state: &State, call: &Call) -> Result<Value, Status> {
    check(state, &call.name)?;
    Ok(render(&call.name))
}

pub(super) fn list(state: &State, call: &Call) -> Result<Value, Status> {
    let items = regions(state).map(|region| (region, move || render(&call.name.child("locations", region))));
    paging::page(call, items, |location| location)
}

fn render(name: &Name) -> Value {
    json!({
        "name": name,
        "locationId": name.id(),
        "displayName": name.id(),
        "labels": {"cloud.googleapis.com/region": name.id()},
    })
}
