//! The control planes, the simulator and the fault proxy, against real servers.

mod control_planes;
mod proxy;
mod simulator;
