//! GKE On-Prem through the binary, against the emulator.

mod adoption;
mod clients;
mod credentials;
mod faults;
mod lifecycle;
mod methods;
mod service;
mod upgrades;
