//! GKE On-Prem through the binary, against the emulator.

mod adoption;
mod credentials;
mod faults;
mod lifecycle;
mod methods;
mod service;
mod shared_clients;
mod upgrades;
