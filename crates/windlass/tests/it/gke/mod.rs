//! GKE On-Prem through the binary, against the emulator.

mod adoption;
mod alternatives;
mod credentials;
mod doctor;
mod enrolment;
mod faults;
mod lifecycle;
mod methods;
mod secrets;
pub mod service;
mod shared_clients;
mod upgrades;
