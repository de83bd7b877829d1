//! The client against real API servers.

#[cfg(test)]
mod connecting;
#[cfg(test)]
mod kubeconfig;
#[cfg(test)]
mod requests;
