//! What a run asks of servers and of Helm as stacks and fleets grow.

mod charts;
mod fleets;
mod head_start;
