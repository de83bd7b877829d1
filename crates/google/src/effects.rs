//! What a change does to Nodes.
